// What the page says of a request. Each sentence must hold for every request that gets it.

const REASONS = {
  unbound: "No binding allows this.",
  key: "A token stood in a key, where nothing is restored.",
  condition: "The binding's `when` did not hold.",
  token_only: "The argument must be a token and nothing else.",
  unknown_token: "The token is unknown in this session, or has expired.",
  damaged_token: "The model did not copy the token exactly.",
  lossy_stand_in: "A hidden, hinted or masked stand-in has no way back.",
  needs_within: "The value would break out of its quotes, and the binding has no `within`.",
  unsafe_in_shell: "No quoting makes the value safe in a shell command.",
  unsafe_in_sql: "No quoting makes the value safe at this place in the query.",
  invalid_arguments: "The arguments hold a token and are not valid JSON.",
  schema: "The real value does not fit the tool's schema.",
  state: "State could not fill the argument.",
  node: "This node may not have values restored into this tool.",
};
const ALLOWED = {
  restored: "A binding allowed real values.",
  filled: "A binding filled an argument from state.",
  revealed: "The tool has `unbound: reveal`, which allowed values of revealed classes.",
  kept: "Stand-ins were left in it.",
};
const NOT_KEPT = "The inspector keeps no body of this kind of request.";
export const OUTCOMES = {
  kept: "stand-in kept",
  observed: "passed while observing",
  unconfirmed: "allowed, but the request failed",
};

export function aboutCall(call, isObserved) {
  const reason = call.reason && (REASONS[call.reason] ?? `The reason is \`${call.reason}\`.`);
  if (isObserved) return reason ? `Enforcing would refuse it. ${reason}` : "Enforcing would allow it.";
  if (call.decision === "withheld") return "Another call of the same reply was refused.";
  const outcomes = new Set(call.arguments.map(({ outcome }) => ALLOWED[outcome]));
  return reason || [...outcomes].join(" ") || "The gateway put no value into it.";
}

export function aboutEnding({ status, code, message, upstream_status }) {
  if (message || !status) return "";
  if (code) return "The upstream broke off its reply.";
  if (status === 499) return "The client left before the answer ended.";
  return status >= 400 && upstream_status === status ? "This status is the upstream's own." : "";
}

export function aboutObserving({ observed, only_observed }) {
  if (!observed) return "";
  const refusals = [...new Set(observed.refusals)].map((code) => `\`${code}\``).join(", ");
  return (only_observed ? "Only observed: nothing was replaced." : "Some classes were only observed, and their values were not replaced.")
    + (refusals && ` Enforcing would end it with ${refusals}.`);
}

// A heading, and what the reader must know of the body under it.
export function aboutBody({ status, observed, upstream, upstream_status: answer }) {
  const unfound = "What the policy did not find stands here as it was written.";
  if (observed) return ["What enforcing would have sent", `The model got no such stand-ins for observed values. ${unfound}`];
  if (answer >= 200 && answer < 300) return ["What the model saw", unfound];
  if (answer) return ["What was sent", `${upstream} answered ${answer}, so no model may have seen it. ${unfound}`];
  if (!status) return ["What is being sent", `${upstream} has not answered yet. ${unfound}`];
  return ["What the gateway tried to send", `No answer came from ${upstream}, so it may never have arrived. ${unfound}`];
}

export function aboutNoBody({ status, protocol, upstream, observed }) {
  if (protocol === "mcp" || protocol.startsWith("session")) return NOT_KEPT;
  if (upstream) return observed?.refusals.length ? "Its body could not be protected, so it is not kept." : NOT_KEPT;
  return status ? "Nothing was sent to a model." : "Nothing has been sent to a model yet.";
}
