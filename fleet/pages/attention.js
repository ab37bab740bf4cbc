// What a tile says of its session, and how urgently. It has no side effects.
import { capitalised, clock } from "./dom.js";

// From the most urgent to the least.
const RANKS = ["alert", "broken", "caution", "weak", "live", "idle", "over"];
const TONES = { alert: "alarm", broken: "alarm", caution: "caution", weak: "caution", live: "good" };
const EXPIRES_SOON_S = 600;
const SHEDDING_SHARE = 0.1;
const LATE_S = 1;
const NOT_RUNNING = {
  invited: ["idle", "Invited", "Waiting for the subject to open the link"],
  starting: ["idle", "Starting"],
  restarting: ["broken", "Restarting"],
  failed: ["broken", "Failed"],
  partial: ["caution", "Cut short"],
  complete: ["over", "Finished", "Click for its reports"],
  stopped: ["over", "Stopped"],
  expired: ["over", "Expired"],
};

export const needsAttention = ({ rank }) => rank < RANKS.indexOf("live");

export function judge(row, seen, now) {
  const [kind, label, notice = ""] = verdict(row, seen, now);
  return { rank: RANKS.indexOf(seen.alerts.length ? "alert" : kind), tone: TONES[kind] ?? "", label, notice };
}

function verdict(row, { state, fault, alerts, isUneven, phase, shed, delay }, now) {
  if (row.state !== "running") {
    const [kind, label, notice] = NOT_RUNNING[row.state];
    return [kind, label, row.problem ?? notice];
  }
  if (state.name === "stale" || state.name === "offline")
    return ["broken", "No data", [state.text, state.detail].filter(Boolean).join(": ")];
  // A camera that has never answered must not pass for one that is about to.
  if (state.name === "waiting" && (row.problem || state.text.includes("(")))
    return ["broken", "No data", capitalised(state.text)];
  if (state.name !== "live") return ["idle", "Waiting", capitalised(state.text)];
  if (fault) return ["caution", "Not measuring", capitalised(fault)];
  if (alerts.length) return ["alert", "Alert"];
  if (delay > LATE_S) return ["caution", "Late", `${delay.toFixed(1)} s behind the camera`];
  if (row.expires - now < EXPIRES_SOON_S && row.expires)
    return ["caution", "Expiring", `The link expires in ${clock(Math.max(row.expires - now, 0))}`];
  if (phase === "waiting") return ["caution", "Ready", "The subject is waiting for you to start"];
  if (phase === "asking") return ["caution", "Paused", "The examination has a question for you"];
  if (phase === "done") return ["caution", "Report ready"];
  if (isUneven) return ["weak", "Uneven", state.advice && capitalised(state.advice)];
  if (shed > SHEDDING_SHARE) return ["caution", "Overloaded", `${Math.round(100 * shed)}% of frames are dropped`];
  if (state.advice) return ["caution", "Poor video", capitalised(state.advice)];
  return ["live", phase ? "Examining" : "Live"];
}
