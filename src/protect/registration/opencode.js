// OpenCode 1 calls `server`, and OpenCode 2 `setup`.
export default {
  id: "air",
  server: async ({ directory }) => ({
    "tool.execute.before": (call, output) =>
      tell(() => ({ session_id: call.sessionID, tool_use_id: call.callID, cwd: directory, tool_name: call.tool, tool_input: output.args })),
  }),
  async setup(ctx) {
    await ctx.tool?.hook?.("execute.before", (event) =>
      tell(() => ({ session_id: event.sessionID, tool_use_id: event.id, cwd: ctx.location.directory, tool_name: event.tool, tool_input: event.input })),
    );
  },
};
