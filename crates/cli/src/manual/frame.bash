# bash completion for pghaul
_pghaul() {
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} words='' paths=''
    # bash cuts --option=value into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if ((COMP_CWORD == 1)); then
        command=
        words='@COMMANDS@'
    fi
    case $command in
    @OPTIONS@
    esac
    COMPREPLY=()
    if [[ $paths ]]; then
        compopt -o default
    else
        COMPREPLY=($(compgen -W "$words" -- "$word"))
    fi
}
complete -F _pghaul pghaul
