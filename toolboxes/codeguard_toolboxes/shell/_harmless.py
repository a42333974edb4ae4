"""The long options that are known to start no program, for programs that have some which do.

One that is neither here nor in the tables of _options.py may be such an option, and so it is asked about.
"""

import re

from ._calls import Call
from ._options import family, options_of

_GIT = """abbrev abbrev-commit abbrev-ref abort absolute-git-dir add after ahead-behind all allow-empty
allow-empty-message allow-unrelated-histories always amend ancestry-path and annotate append
assume-unchanged atomic author author-date-order autosquash autostash bare batch batch-check before binary
bool boundary branch branches break cached check checkout cherry cherry-mark cherry-pick children cleanup
color color-moved color-words column committer compact-summary contains contents context continue count
cover-letter create cumulative date date-order decorate decorate-refs deepen default delete deleted depth
detach diff-algorithm diff-filter directory dirstat dirty discard-changes dry-run edit empty error-unmatch
exact-match exclude exclude-standard exit-code expire extended-regexp ff ff-only files-with-matches
files-without-match filter find-copies find-renames first-parent fixed-strings fixup follow follow-tags
force force-if-includes fork-point format full full-diff full-history full-index full-name full-tree
function-context get get-all get-regexp git-common-dir git-dir git-path global graph grep hard heading
heads help histogram ignore-all-space ignore-blank-lines ignore-case ignore-cr-at-eol ignore-space-at-eol
ignore-space-change ignore-submodules ignore-unmatch ignore-whitespace ignored include include-untracked
index init initial-branch intent-to-add interactive invert-grep invert-match is-ancestor
is-bare-repository is-inside-work-tree is-shallow-repository jobs keep keep-empty keep-index left-only
left-right line-number line-porcelain list local log long mainline match max-count max-depth max-parents
merge merge-base merged merges message min-parents minimal mirror mixed modified name-only name-rev
name-status not notes now numbered numstat objects oneline only only-matching or orphan others ours
parents patch patch-with-stat patience perl-regexp pickaxe-regex points-at porcelain prefix pretty
progress prune prune-tags push quiet quit raw rebase rebase-merges recurse-submodules recursive refs
regexp-ignore-case reject relative relative-date remote remotes remove-section renormalize replace-all
reset-author reverse right-only root set-upstream set-upstream-to shallow-since shallow-submodules short
shortstat show-cdup show-current show-email show-origin show-prefix show-scope show-signature show-stash
show-toplevel sign signoff simplify-by-decoration since single-branch skip skip-worktree soft sort source
sparse squash stage staged stat stdin stdout strategy-option submodule summary symbolic symbolic-full-name
symref system tags text theirs topo-order track trailer type unified unreachable unset-upstream unshallow
until untracked untracked-files update update-refs verbose verify version walk-reflogs whitespace
word-diff word-regexp worktree 3way all-match after-context before-context chmod email gpg-sign
reuse-message separate-git-dir aggressive auto paginate literal-pathspecs eol reset deduplicate unmerged
killed dissociate reference reflog cc remerge-diff stat-width stat-count src-prefix dst-prefix mailmap
use-mailmap exclude-per-directory show-notes"""
_HARMLESS = {
    "git": _GIT,
    "rg": """binary block-buffered byte-offset case-sensitive color colors column context-separator
    count-matches crlf encoding engine files files-without-match follow glob-case-insensitive heading
    ignore-case iglob include-zero json line-buffered line-number line-regexp max-columns
    max-columns-preview max-filesize multiline multiline-dotall null only-matching passthru pcre2 pretty
    smart-case sort sortr stats text threads trim type-list vimgrep with-filename word-regexp""",
    "sort": """check debug dictionary-order general-numeric-sort human-numeric-sort ignore-case
    ignore-leading-blanks merge month-sort numeric-sort parallel random-sort reverse sort stable unique
    version-sort zero-terminated buffer-size files0-from""",
    "tar": """auto-compress bzip2 dereference exclude-vcs exclude-vcs-ignores format group gzip
    keep-old-files mode mtime null numeric-owner one-file-system one-top-level overwrite owner
    preserve-permissions same-owner skip-old-files sort strip-components to-stdout totals transform
    verbose wildcards xz zstd""",
    "rsync": """checksum chmod compress copy-links delete-after delete-before delete-excluded dry-run
    exclude-from filter human-readable ignore-existing info inplace itemize-changes links mkpath partial
    perms progress prune-empty-dirs quiet relative stats times update verbose""",
    "sed": "debug follow-symlinks null-data posix regexp-extended sandbox separate unbuffered",
    "zip": "quiet junk-paths symlinks update verbose",
    "wget": """continue quiet verbose show-progress progress spider server-response content-disposition
    timestamping recursive mirror level retry-connrefused https-only""",
}


def unlisted_option(call: Call) -> str | None:
    listed = _HARMLESS.get(family(call.program))
    if listed is None:
        return None
    names = {*listed.split(), "help", "version"}
    strange = (flag for flag in options_of(call).strange if re.match(r"--(?!no-)", flag))
    return next((flag for flag in strange if flag[2:] not in names), None)
