"""Many sessions behind one address: processes on one machine, or Ray actors on several."""
