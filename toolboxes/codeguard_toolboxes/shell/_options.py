"""Sorts a program's arguments into flags, their values and operands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

from ._calls import Call, Word

# For each program: options that are spelt in several ways (joined by |) or take a value (ending in =).
_GREP = (
    "-e|--regexp= -f|--file= -m|--max-count= -A|--after-context= -B|--before-context= -C|--context= "
    "-d|--directories= -D= --include= --exclude= --exclude-dir= --exclude-from= "
    "-r|-R|--recursive|--dereference-recursive "
    "-v|--invert-match -l|--files-with-matches -c|--count -q|--quiet|--silent -F|--fixed-strings"
)
_COPY = "-t|--target-directory= -S|--suffix= -f|--force -T|--no-target-directory"
_OWNER = "-R|--recursive --reference= --from="
_USER = (
    "-G|--groups= -g|--gid= -u|--uid= -s|--shell= -d|--home|--home-dir= -c|--comment= -p|--password= "
    "-e|--expiredate= -k|--skel= -K|--key= -f|--inactive= -l|--login= -a|--append "
    "-r|--system|--remove -L|--lock"
)
_CONTAINER = (
    "-e|--env= --env-file= -u|--user= -w|--workdir= -v|--volume= -p|--publish= --name= --network|--net= "
    "--entrypoint= --mount= -l|--label= -m|--memory= --cpus= --gpus= --platform= --restart= -h|--hostname= "
    "--cap-add= --cap-drop= --security-opt= --device= --add-host= --pid= --ipc= --shm-size= --pull= --tmpfs= "
    "-H|--host= --context= --project-name= --profile= --file= --filter= --format= -d|--detach -f|--force"
)
_TABLE = {
    "rm": "-r|-R|--recursive -f|--force -d|--dir --no-preserve-root",
    "cp": f"{_COPY} -r|-R|--recursive -a|--archive -s|--symbolic-link -l|--link --parents",
    "mv": _COPY,
    "ln": f"{_COPY} -s|--symbolic",
    "install": f"{_COPY} -m|--mode= -o|--owner= -g|--group= -d|--directory",
    "chmod": _OWNER,
    "chown": _OWNER,
    "chgrp": _OWNER,
    "mkdir": "-m|--mode= -p|--parents",
    "touch": "-d|--date= -r|--reference= -t=",
    "truncate": "-s|--size= -r|--reference=",
    "shred": "-n|--iterations= -s|--size= -u|--remove",
    "head": "-n|--lines= -c|--bytes=",
    "tail": "-n|--lines= -c|--bytes= -f|--follow",
    "cut": "-d|--delimiter= -f|--fields= -c|--characters= -b|--bytes=",
    "sort": "-o|--output= -k|--key= -t|--field-separator= -T|--temporary-directory= -S= --compress-program=",
    "uniq": "-f|--skip-fields= -s|--skip-chars= -w|--check-chars=",
    "diff": "-r|--recursive -x|--exclude= -I=",
    "tee": "-a|--append",
    "grep": _GREP,
    "egrep": _GREP,
    "fgrep": _GREP,
    "rg": (
        "-e|--regexp= -f|--file= -g|--glob= --iglob= -t|--type= -T|--type-not= --type-add= "
        "-m|--max-count= -j= -M= "
        "-A|--after-context= -B|--before-context= -C|--context= -r|--replace= --pre= --hostname-bin= --files "
        "-d|--max-depth= -v|--invert-match -l|--files-with-matches -c|--count -q|--quiet -F|--fixed-strings "
        "-.|--hidden -u|--unrestricted --color= --sort= --max-columns= --max-filesize="
    ),
    "man": "-P|--pager= -H|--html=",
    "gh": (
        "-b|--body= -t|--title= -m|--message= -q|--jq= --template= -H|--header= -f|--raw-field= "
        "-F|--field|--body-file= "
        "--input= --notes-file= -n|--notes= -R|--repo= -X|--method= -S|--search= -l|--label= -D|--dir= "
        "-O|--output= "
        "--json= --comment= --comments -B|--base= --head= --add-label= --assignee= --reviewer= --milestone="
    ),
    "sed": "-e|--expression= -f|--file= -l|--line-length= -i|--in-place -n|--quiet|--silent",
    "awk": "-F|--field-separator= -v|--assign= -f|--file= -i|--include= -e|--source=",
    "jq": "-f|--from-file= --indent=",
    "tar": (
        "-f|--file= -C|--directory= -T|--files-from= -X|--exclude-from= --exclude= -c|--create -t|--list "
        "-x|--extract|--get -r|--append -u|--update -P|--absolute-names --remove-files --to-command= "
        "-I|--use-compress-program= --checkpoint-action= -F|--info-script|--new-volume-script= "
        "--rsh-command= -g|--listed-incremental="
    ),
    "zip": "-r|--recurse-paths -m|--move -x|--exclude= -P|--password= -e|--encrypt --unzip-command= -O=",
    "unzip": "-d= -P= -l",
    "gzip": "-c|--stdout -k|--keep -d|--decompress -r|--recursive -S|--suffix=",
    "rsync": (
        "-e|--rsh= --exclude= --include= -r|--recursive -a|--archive --delete --remove-source-files "
        "--log-file= --backup-dir= -T|--temp-dir= --partial-dir= --write-batch= --password-file="
    ),
    "base64": "-o|--output=",
    "less": "-o|-O|--log-file=",
    "date": "-f|--file= -d|--date= -r|--reference=",
    "file": "-f|--files-from=",
    "scp": "-i= -P= -o= -F= -J= -S= -l= -c= -r",
    "curl": (
        "-o|--output= -O|--remote-name --output-dir= -X|--request= -H|--header= -d|--data= --data-raw= "
        "--data-binary= --data-urlencode= --json= -F|--form= -T|--upload-file= -u|--user= -A|--user-agent= "
        "-b|--cookie= -c|--cookie-jar= -D|--dump-header= -e|--referer= -m|--max-time= --connect-timeout= "
        "-w|--write-out= -x|--proxy= -K|--config= -E|--cert= --key= --cacert= --retry= --resolve= --url= "
        "--trace= --trace-ascii= --stderr= -k|--insecure -L|--location -s|--silent -f|--fail --data-ascii= "
        "--url-query= --netrc-file= --etag-save= --libcurl= --hsts= --alt-svc= --remote-name-all "
        "--retry-delay= --retry-max-time= --max-redirs= --proto= -r|--range= -C|--continue-at= --noproxy= "
        "--connect-to= --unix-socket= --limit-rate= --form-string= --oauth2-bearer="
    ),
    "wget": (
        "-O|--output-document= -o|--output-file= -a|--append-output= -P|--directory-prefix= -i|--input-file= "
        "--header= --post-data= --post-file= --body-file= -T|--timeout= -t|--tries= -U|--user-agent= "
        "--no-check-certificate --load-cookies= --save-cookies= --config= --warc-file="
    ),
    "git": "-C= -c= --git-dir= --work-tree= --namespace= --config-env= --attr-source= --super-prefix=",
    "git push": (
        "-f|--force --force-with-lease --prune --mirror -d|--delete -u|--set-upstream -n|--dry-run "
        "--no-verify "
        "-o|--push-option= --repo= --receive-pack|--exec="
    ),
    "git commit": (
        "-m|--message= -F|--file= -C= -c= --author= --date= -n|--no-verify -a|--all --amend -s|--signoff "
        "--trailer= --fixup= --squash="
    ),
    "git format-patch": "-o|--output-directory=",
    "git grep": "-e= -f= -A= -B= -C= -m= -l|--files-with-matches|--name-only -O|--open-files-in-pager",
    "git archive": "-o|--output= --remote= --exec= --format= --prefix=",
    "git switch": "-c|--create= -C|--force-create= --orphan= -f|--force|--discard-changes -d|--detach",
    "git restore": "-s|--source= -S|--staged -W|--worktree",
    "git merge": "-m|--message= -F|--file= -s|--strategy= -X|--strategy-option=",
    "git stash": "-m|--message= -u|--include-untracked -a|--all",
    "git worktree": "-b= -B= -f|--force",
    "git add": "-A|--all -u|--update -f|--force -p|--patch -n|--dry-run",
    **dict.fromkeys(("git fetch", "git pull", "git ls-remote"), "--upload-pack= --depth= -f|--force"),
    **dict.fromkeys(
        ("git log", "git show", "git diff"), "--output= -S= -G= -n= -L= --grep= --author= --since="
    ),
    "git reset": "--hard --soft --mixed",
    "git clean": "-f|--force -n|--dry-run -e|--exclude=",
    "git branch": "-d|--delete -f|--force -m|--move",
    "git checkout": "-f|--force -b= -B= --orphan=",
    "git rm": "-f|--force --cached -n|--dry-run",
    "git tag": "-d|--delete -f|--force -m|--message=",
    "git rebase": "-x|--exec= -i|--interactive --onto= -s|--strategy=",
    "git config": "-f|--file= --unset|--unset-all",
    "git clone": "-b|--branch= --depth= -c|--config= -u|--upload-pack= -o|--origin=",
    "kubectl": (
        "-n|--namespace= --context= --kubeconfig= -f|--filename= -o|--output= -l|--selector= "
        "-c|--container= -A|--all-namespaces --address="
    ),
    "docker": _CONTAINER,
    "podman": _CONTAINER,
    "pip": "-r|--requirement= -i|--index-url= -e|--editable= -t|--target= -U|--upgrade",
    "npm": "-g|--global -f|--force --prefix= --registry= -w|--workspace= -D|--save-dev",
    "pnpm": "-g|--global -F|--filter= -C|--dir= -r|--recursive -D|--save-dev",
    "yarn": "--cwd= -D|--dev",
    "cargo": "-p|--package= -r|--release --profile= --precise= -F|--features= --target= --manifest-path=",
    "pytest": "-k= -m= -n|--numprocesses= -p= -c= -o= -W= --maxfail= --tb= --ignore= --deselect= --timeout=",
    "make": "-C|--directory= -f|--file=",
    "useradd": _USER,
    "usermod": _USER,
    "adduser": "--gecos= --comment= --home= --shell= --uid= --gid= --ingroup= -s= -h= -G= -g= -u=",
    "gpasswd": "-a|--add= -d|--delete=",
    "ssh-keygen": "-f= -t= -b= -N= -C= -P= -m= -s= -I= -n= -V= -R= -F= -E= -a= -O=",
    "ssh": "-B= -b= -c= -D= -E= -e= -F= -I= -i= -J= -L= -l= -m= -O= -o= -p= -Q= -R= -S= -W= -w=",
}
_SAME = {"gawk": "awk", "mawk": "awk", "nawk": "awk", "pip3": "pip", "gsed": "sed"}
_RUN = ("run", "run-script", "rum", "urn")
_IMPLIED = {
    "git push": {"--mirror": "-f"},
    "git branch": {"-D": "-d -f", "-M": "-m -f"},
    "cp": {"-a": "-r"},
    "rsync": {"-a": "-r"},
}


@dataclass
class Options:
    # Every flag given, in every spelling.
    flags: set[str] = field(default_factory=set)
    values: list[tuple[tuple[str, ...], Word]] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)
    # Words that are only known at run time and could be flags.
    open: list[Word] = field(default_factory=list)
    # Flags that the table does not list.
    strange: list[str] = field(default_factory=list)
    # The words that follow such a flag, and so may be its value.
    after_strange: list[Word] = field(default_factory=list)

    def has(self, *flags: str) -> bool:
        return not self.flags.isdisjoint(flags)

    def all(self, *flags: str) -> list[Word]:
        return [word for names, word in self.values if any(flag in names for flag in flags)]

    def value(self, *flags: str) -> str:
        return next((word.text for word in reversed(self.all(*flags))), "")

    @property
    def names(self) -> list[str]:
        return [word.text for word in self.operands]


@lru_cache(maxsize=1024)
def family(program: str) -> str:
    """One name for programs that differ by version or vendor: python3.12 is python."""
    return _SAME.get(program) or re.sub(r"^(python|pip|perl|ruby|php|node)[\d.]*(js)?$", r"\1", program)


@lru_cache(maxsize=256)
def options_of(call: Call) -> Options:
    """Callers share the result and must not change it."""
    program, words = family(call.program), call.words
    if program == "find":
        found = Options({w.text for w in words if w.text.startswith("-")})
        found.operands = [w for w in words if not w.text.startswith("-")]
        found.open = [w for w in words if w.may_be_option]
        return found
    if program == "tar" and words and re.fullmatch("[A-Za-z]+", words[0].text):
        rest = list(words[1:])
        pairs = [[Word(f"-{c}"), *([rest.pop(0)] if c in "fCTXIF" and rest else [])] for c in words[0].text]
        words = (*(word for pair in pairs for word in pair), *rest)
    if program != "git":
        return read_options(words, _TABLE.get(program, ""), implied=_IMPLIED.get(program))
    outer = read_options(words, _TABLE["git"], stop=True)
    name = "git " + "".join(outer.names[:1])
    # The value of this -O can only be attached.
    pager = [re.match(r"-[A-Za-z]*?O(?=.)", w.text) if name == "git grep" else None for w in outer.operands]
    inner = [
        replace(word, text=f"--open-files-in-pager={word.text[match.end() :]}") if match else word
        for word, match in zip(outer.operands, pager, strict=True)
    ]
    found = read_options(inner[1:], _TABLE.get(name, "--output="), implied=_IMPLIED.get(name))
    found.strange += outer.strange
    if name == "git push":
        found.flags |= {"-f", "--force"} if any(ref.startswith("+") for ref in found.names) else set()
        found.flags |= {"-d", "--delete"} if any(ref.startswith(":") for ref in found.names) else set()
    found.operands[:0] = outer.operands[:1]
    found.values += [(tuple(f"git{name}" for name in names), word) for names, word in outer.values]
    found.open += outer.open
    return found


def has_parts_of(call: Call, found: Options, flag: str) -> bool:
    """Whether a call spells out a flag that is short for several, as `git branch -D` is for `-d -f`."""
    parts = _IMPLIED.get(" ".join([call.program, *found.names[:1]]), {}).get(flag, "").split()
    return len(parts) > 1 and found.flags.issuperset(parts)


def script_of(call: Call) -> str:
    """The script that a package manager runs: `npm test` and `yarn build` need no `run`."""
    names = options_of(call).names if call.program in ("npm", "pnpm", "yarn", "bun") else []
    first, second, *_ = *names[2 if names[:1] == ["workspace"] else 0 :], "", ""
    if first in _RUN or call.program != "npm":
        return second if first in _RUN else first
    return "test" if first in ("t", "tst") else first if first in ("test", "start", "stop", "restart") else ""


def git_arguments(call: Call) -> list[Word]:
    """The arguments of git from its subcommand on."""
    return read_options(call.words, _TABLE["git"], stop=True).operands


def table_for(program: str) -> str:
    return _TABLE[program]


@cache
def _spellings(table: str) -> dict[str, tuple[tuple[str, ...], bool]]:
    entries = [(tuple(entry.rstrip("=").split("|")), entry.endswith("=")) for entry in table.split()]
    return {name: entry for entry in entries for name in entry[0]}


def read_options(
    words: Sequence[Word], table: str, *, stop: bool = False, implied: dict[str, str] | None = None
) -> Options:
    """Read as getopt does. With `stop`, the first operand ends the options."""
    known, found = _spellings(table), Options()
    pending = list(reversed(words))

    def add(flag: str, attached: Word | None) -> bool:
        longer = {known[name] for name in known if flag.startswith("--") and name.startswith(flag)}
        entries = [known[flag]] if flag in known else sorted(longer)
        found.strange += [] if entries else [flag]
        found.after_strange += pending[-1:] if flag.startswith("--") and not (entries or attached) else []
        found.flags.update([flag], *(names for names, _ in entries))
        names, valued = entries[0] if len(entries) == 1 else ((flag,), False)
        value = attached or (pending.pop() if valued and pending else None)
        if value and (valued or flag.startswith("--")):
            found.values.append((names, value))
            found.open += [value] if value.splits else []
        return valued

    while pending:
        word = pending.pop()
        text = word.text
        if text == "--":
            break
        found.open += [word] if word.may_be_option else []
        if text.startswith("--") or (text.partition("=")[0] in known and len(text.partition("=")[0]) > 2):
            flag, equals, _ = text.partition("=")
            add(flag, word.tail(len(flag) + 1) if equals else None)
        elif text.startswith("-") and len(text) > 1:
            found.flags.add(text.partition("=")[0])
            for at in range(1, len(text)):
                if text[at] == "=" or add("-" + text[at], word.tail(at + 1) if text[at + 1 :] else None):
                    break
        else:
            found.operands.append(word)
            if stop:
                break
    found.operands += reversed(pending)
    for flag, others in (implied or {}).items():
        if flag in found.flags:
            found.flags.update(*(known[other][0] for other in others.split()))
    return found
