#compdef pghaul
_pghaul() {
    local -a subcommands=(
        @COMMANDS@
    )
    if ((CURRENT == 2)); then
        _describe command subcommands
        return
    fi
    shift words
    ((CURRENT--))
    case $words[1] in
    @OPTIONS@
    esac
}
if [[ $funcstack[1] == _pghaul ]]; then _pghaul "$@"; else compdef _pghaul pghaul; fi
