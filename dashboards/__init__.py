"""Serves a run to viewers and to the subject's camera. `service.DashboardService` owns the other parts."""
