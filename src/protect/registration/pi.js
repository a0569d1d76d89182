export default function (pi) {
  pi.on("tool_call", (event, ctx) =>
    tell(() => ({
      session_id: ctx.sessionManager.getSessionId(),
      tool_use_id: event.toolCallId,
      cwd: ctx.cwd,
      tool_name: event.toolName,
      tool_input: event.input,
    })),
  );
}
