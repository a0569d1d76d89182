// A throw would fail the agent's call and a hang would hold it up, so neither may escape.
const LIMIT_MS = 5000;

async function tell(describe) {
  try {
    const payload = JSON.stringify(describe());
    await new Promise((done) => {
      // An agent that exits at the end of its turn kills the children that are not detached.
      const child = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "ignore", "ignore"], windowsHide: true, detached: true });
      const timer = setTimeout(() => { child.kill("SIGKILL"); done(); }, LIMIT_MS);
      const finish = () => { clearTimeout(timer); done(); };
      child.on("error", finish).on("exit", finish);
      child.stdin.on("error", () => {}).end(payload);
    });
  } catch {}
}

