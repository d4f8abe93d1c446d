# fish completion for pghaul
complete -c pghaul -f
@COMMANDS@
@OPTIONS@
