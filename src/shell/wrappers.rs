//! Programs that run another command: `sudo`, `xargs`, `ssh`, `docker exec`, `npx` and their kin.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::find;
use super::options::Valued::{AllBut, Only};
use super::options::{Valued, values};
use super::step::{Arg, Command, Stream};
use super::walk::Walker;
use crate::model::Dialect;
use crate::text::lists;

struct Wrapper {
    programs: &'static str,
    /// Each must follow in turn. `a|b` is either.
    subcommands: &'static str,
    valued: Valued<'static>,
    payload: Payload,
    remote: bool,
}

/// Where the inner command is.
#[derive(Clone, Copy)]
enum Payload {
    /// In the words after this many operands.
    Words(usize),
    /// The same, but the words are joined and given to a shell.
    Line(usize),
    /// In the words after the first of these.
    After(&'static str),
    /// In the value of one of these options, for a shell.
    Option(&'static str),
}

use Payload::{After, Line, Words};

const fn local(
    programs: &'static str,
    subcommands: &'static str,
    valued: Valued<'static>,
    payload: Payload,
) -> Wrapper {
    Wrapper {
        programs,
        subcommands,
        valued,
        payload,
        remote: false,
    }
}

const fn remote(
    programs: &'static str,
    subcommands: &'static str,
    valued: Valued<'static>,
    payload: Payload,
) -> Wrapper {
    Wrapper {
        programs,
        subcommands,
        valued,
        payload,
        remote: true,
    }
}

const NONE: Valued<'static> = Only("");
const CONTAINER: Valued<'static> = AllBut(
    "-d --detach -i --interactive -t --tty -T --no-TTY --no-tty --rm --privileged --init --no-deps --build \
     --read-only -P -q --quiet --service-ports --remove-orphans --use-aliases",
);
const PACKAGE_RUNNER: Valued<'static> = Only(
    "-p --package --from --with --python --project --directory --env-file --extra --group --spec \
     --filter -F -C --dir --cwd --prefix -w --workspace -n --name -e --environment",
);

const WRAPPERS: &[Wrapper] = &[
    local(
        "sudo doas gsudo pkexec run0",
        "",
        Only("-u -g -h -p -C -D -R -T -U --user --group --chdir"),
        Words(0),
    ),
    local("runuser bwrap", "", NONE, After("--")),
    local(
        "su runuser script sg nix-shell",
        "",
        NONE,
        Payload::Option("-c --command --run"),
    ),
    local("script sg", "", NONE, Words(1)),
    local("runuser", "", Only("-u -g"), Words(0)),
    local("env cross-env", "", Only("-u --unset -C --chdir"), Words(0)),
    local(
        "command builtin exec nohup setsid busybox caffeinate unbuffer chronic call winpty noglob rtk",
        "",
        Only("-a"),
        Words(0),
    ),
    local("time gtime", "", Only("-f --format -o --output"), Words(0)),
    local(
        "nice ionice stdbuf",
        "",
        Only("-n --adjustment -c --class --classdata -i -o -e"),
        Words(0),
    ),
    local("strace ltrace", "", Only("-e -o -p -P -s -u -E"), Words(0)),
    local(
        "xvfb-run",
        "",
        Only("-n -s --server-args -e -f -w"),
        Words(0),
    ),
    local(
        "systemd-run systemd-inhibit",
        "",
        Only("-u --unit -p --property -E --setenv --uid --what --why"),
        Words(0),
    ),
    local("numactl", "", Only("-N -m -C -i"), Words(0)),
    local("nsenter unshare", "", Only("-t --target"), Words(0)),
    local(
        "timeout gtimeout",
        "",
        Only("-s --signal -k --kill-after"),
        Words(1),
    ),
    local("flock", "", Only("-w --wait --timeout -E"), Words(1)),
    local(
        "chroot taskset chrt faketime gosu su-exec setuidgid",
        "",
        Only("--userspec"),
        Words(1),
    ),
    local("sshpass", "", Only("-p -f"), Words(0)),
    local("watch", "", Only("-n --interval"), Line(0)),
    local("npx bunx pnpx uvx", "", PACKAGE_RUNNER, Words(0)),
    local(
        "npm pnpm yarn bun",
        "exec|dlx|x|run|run-script",
        PACKAGE_RUNNER,
        Words(0),
    ),
    local("yarn", "workspace", PACKAGE_RUNNER, Words(1)),
    local("pnpm yarn bun", "", PACKAGE_RUNNER, Words(0)),
    local("uv", "tool run", PACKAGE_RUNNER, Words(0)),
    local(
        "uv poetry pipenv pdm hatch rye pipx pixi conda mamba micromamba devbox",
        "run",
        PACKAGE_RUNNER,
        Words(0),
    ),
    local(
        "bundle composer asdf rbenv pyenv nodenv fnm nvm opam cabal stack carton",
        "exec",
        NONE,
        Words(0),
    ),
    local("volta", "run", Only("--node --npm --yarn --pnpm"), Words(0)),
    local("corepack", "", NONE, Words(0)),
    local("rustup", "run", NONE, Words(1)),
    local("devenv", "shell", NONE, Words(0)),
    local(
        "guix flox distrobox teller berglas bws envchain",
        "",
        NONE,
        After("--"),
    ),
    local(
        "dotenv dotenvx doppler op infisical aws-vault mise direnv chamber sops",
        "",
        NONE,
        After("--"),
    ),
    local("dotenv", "", Only("-e -f -v"), Words(0)),
    local("direnv", "exec", NONE, Words(1)),
    local(
        "railway",
        "run",
        Only("-s --service -e --environment"),
        Words(0),
    ),
    local("git", "submodule foreach", Only("-C"), Line(0)),
    local("git", "bisect run", Only("-C"), Words(0)),
    local("git", "rebase", Only("-C"), Payload::Option("-x --exec")),
    local(
        "tmux",
        "new|new-session|new-window",
        Only("-s -n -t -c"),
        Line(0),
    ),
    local("tmux", "send-keys", Only("-t"), Line(0)),
    local("sail microk8s k3s k0s", "", NONE, Words(0)),
    local("repo", "forall", NONE, Payload::Option("-c --command")),
    local("lerna turbo nx", "exec", PACKAGE_RUNNER, Line(0)),
    local("nix", "develop|shell", NONE, After("-c --command")),
    local("screen", "", Only("-S -t -c"), Words(0)),
    local(
        "fakeroot firejail torsocks proxychains proxychains4 arch eatmydata setpriv prlimit flatpak-spawn srun",
        "",
        NONE,
        Words(0),
    ),
    local("toolbox", "run", Only("-c --container"), Words(0)),
    local("devcontainer", "exec", AllBut(""), Words(0)),
    local(
        "apptainer singularity",
        "exec",
        Only("-B --bind --pwd --env"),
        Words(1),
    ),
    remote(
        "ssh",
        "",
        Only("-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"),
        Line(1),
    ),
    remote(
        "pssh parallel-ssh pdsh clush",
        "",
        Only("-h -H -l -t -p -w -g -x"),
        Line(0),
    ),
    remote("limactl", "shell", Only("--workdir"), Words(1)),
    remote(
        "kamal",
        "app|server exec",
        Only("-d --destination -r --roles -h --hosts"),
        Line(0),
    ),
    remote("dokku", "run", NONE, Words(1)),
    remote(
        "wsl",
        "",
        Only("-d --distribution -u --user --cd"),
        Words(0),
    ),
    remote("adb", "shell", Only("-s"), Line(0)),
    remote(
        "docker podman nerdctl",
        "compose|container exec|run",
        CONTAINER,
        Words(1),
    ),
    remote(
        "docker podman nerdctl docker-compose podman-compose",
        "exec|run",
        CONTAINER,
        Words(1),
    ),
    remote(
        "kubectl oc k lxc incus multipass gcloud pct colima mosh",
        "",
        NONE,
        After("--"),
    ),
    remote(
        "kubectl oc",
        "exec|rsh",
        Only("-n --namespace -c --container --context"),
        Words(1),
    ),
    remote("heroku", "run", Only("-a --app -r --remote"), Line(0)),
    remote(
        "fly flyctl",
        "ssh console",
        NONE,
        Payload::Option("-C --command"),
    ),
    remote("vagrant", "ssh", NONE, Payload::Option("-c --command")),
    remote("gcloud", "compute ssh", NONE, Payload::Option("--command")),
    remote(
        "aws",
        "ecs execute-command",
        NONE,
        Payload::Option("--command"),
    ),
    remote("ansible", "", NONE, Payload::Option("-a --args")),
    remote("ddev lando", "exec", NONE, Line(0)),
];

static BY_PROGRAM: LazyLock<HashMap<&str, Vec<&Wrapper>>> = LazyLock::new(|| {
    let mut index: HashMap<&str, Vec<&Wrapper>> = HashMap::new();
    for wrapper in WRAPPERS {
        wrapper
            .programs
            .split(' ')
            .for_each(|program| index.entry(program).or_default().push(wrapper));
    }
    index
});

impl Wrapper {
    /// The inner command's words, if the arguments use this wrapper.
    fn inner(&self, mut args: &[Arg]) -> Option<Vec<Arg>> {
        for choices in self.subcommands.split_ascii_whitespace() {
            let (word, rest) = self.valued.skip(args).split_first()?;
            args = choices
                .split('|')
                .any(|choice| choice == word.text)
                .then_some(rest)?;
        }
        match self.payload {
            Words(operands) | Line(operands) => Some(
                self.valued
                    .skip(self.valued.skip(args).get(operands..)?)
                    .to_vec(),
            ),
            After(marks) => {
                Some(args[args.iter().position(|arg| lists(marks, &arg.text))? + 1..].to_vec())
            }
            Payload::Option(names) => Some(vec![values(args, names).pop()?]),
        }
    }
}

impl Walker<'_> {
    /// Follows the command inside `command`, if that is a wrapper.
    pub(super) fn unwrap(&mut self, command: &Command, input: &Stream) -> Option<Stream> {
        match command.program.as_str() {
            "command" if command.has_arg("-v -V") => None,
            "watch" if command.has_arg("-x --exec") => {
                Some(self.run(Only("-n --interval").skip(&command.args), input))
            }
            "xargs" | "parallel" => Some(self.for_each_input(command, input)),
            "forfiles" => {
                let value = |switch| {
                    command
                        .args
                        .iter()
                        .skip_while(move |arg| !arg.text.eq_ignore_ascii_case(switch))
                        .nth(1)
                };
                let [folder, mask] = [("/p", "."), ("/m", "*")]
                    .map(|(switch, usual)| value(switch).map_or(usual, |arg| &arg.text));
                let files = format!("\"{folder}/{mask}\"");
                let line = value("/c")?
                    .text
                    .replace("@path", &files)
                    .replace("@file", &files);
                Some(self.shell_text(&line, Dialect::Cmd, &Stream::Nothing))
            }
            "minikube" if command.has_arg("kubectl") => {
                let rest = command
                    .args
                    .iter()
                    .skip_while(|arg| arg.text != "kubectl")
                    .filter(|arg| arg.text != "--");
                Some(self.run(&rest.cloned().collect::<Vec<_>>(), input))
            }
            "find" | "fd" | "fdfind" => {
                for action in find::actions(command) {
                    self.run_on(action, "{}", &find::listed(command));
                }
                None
            }
            program => {
                let wrappers = BY_PROGRAM.get(program)?;
                let (wrapper, inner) = wrappers
                    .iter()
                    .find_map(|wrapper| Some((wrapper, wrapper.inner(&command.args)?)))?;
                Some(self.apart(|walker| walker.run_wrapped(wrapper, &inner, input)))
            }
        }
    }

    fn run_wrapped(&mut self, wrapper: &Wrapper, inner: &[Arg], input: &Stream) -> Stream {
        if wrapper.remote {
            self.scope.remote = true;
            self.scope.cwd = None;
            self.scope.dialect = Dialect::Posix;
        }
        let is_assignment = |arg: &&Arg| {
            arg.text
                .split_once('=')
                .is_some_and(|(name, _)| !name.contains([' ', '/']))
        };
        // `env -` empties the environment.
        let inner = inner
            .split_first()
            .filter(|(first, _)| first.text == "-")
            .map_or(inner, |(_, rest)| rest);
        match wrapper.payload {
            // `ssh host` and `sudo -i` start a shell, which reads the input.
            _ if inner.is_empty() => self.run(&[Arg::literal("sh")], input),
            Words(_) | After(_) if inner.len() > 1 || !inner[0].text.contains(' ') => self.run(
                &inner[inner.iter().take_while(is_assignment).count()..],
                input,
            ),
            _ => self.shell_code(&Arg::join(inner), Dialect::Posix, input),
        }
    }
}
