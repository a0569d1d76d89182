export default function (pi) {
  const place = (ctx) => ({ session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd });
  pi.on("tool_call", (event, ctx) =>
    tell(() => ({ ...place(ctx), tool_use_id: event.toolCallId, tool_name: event.toolName, tool_input: event.input })),
  );
  // Every version has this event, and what its handler returns is not looked at.
  pi.on("agent_end", (_, ctx) => tell(() => ({ ...place(ctx), hook_event_name: "Stop" })));
}
