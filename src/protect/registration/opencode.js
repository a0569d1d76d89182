const TURN_ENDS = ["session.execution.succeeded", "session.execution.failed", "session.execution.interrupted"];
const tellTurnEnd = (session_id, cwd) => tell(() => ({ hook_event_name: "Stop", session_id, cwd }));

// OpenCode 1 calls `server`, and OpenCode 2 `setup`. Neither waits for an event's handler, so the clean-up does.
export default {
  id: "air",
  server: async ({ directory }) => {
    let last;
    return {
      "tool.execute.before": (call, output) =>
        tell(() => ({ session_id: call.sessionID, tool_use_id: call.callID, cwd: directory, tool_name: call.tool, tool_input: output.args })),
      event: async ({ event }) => {
        if (event?.type === "session.idle") last = tellTurnEnd(event.properties?.sessionID, directory);
      },
      dispose: async () => { await last; },
    };
  },
  async setup(ctx) {
    // Every project's plugin hears every project's events, and they name no folder.
    const own = new Set();
    await ctx.tool?.hook?.("execute.before", (event) =>
      tell(() => {
        own.add(event.sessionID);
        return { session_id: event.sessionID, tool_use_id: event.id, cwd: ctx.location.directory, tool_name: event.tool, tool_input: event.input };
      }),
    );
    if (!ctx.event?.subscribe) return;
    const stop = new AbortController();
    let last;
    (async () => {
      for await (const event of ctx.event.subscribe({ types: TURN_ENDS, signal: stop.signal }))
        if (own.delete(event.data.sessionID)) last = tellTurnEnd(event.data.sessionID, ctx.location.directory);
    })().catch(() => {});
    return async () => { stop.abort(); await last; };
  },
};
