_passepartout() {
    local kind word
    COMPREPLY=()
    {
        IFS= read -r kind
        while IFS= read -r word; do COMPREPLY+=("$word"); done
    } < <("${1/#\~/$HOME}" completion bash --line="${COMP_LINE:0:COMP_POINT}" --replacing="$2" 2>/dev/null)
    # The bash of macOS has no compopt, and offers files wherever there is nothing else.
    case $kind in
        files) ;;
        folders) compopt +o default -o dirnames ;;
        *) compopt +o default && [[ ${COMPREPLY[0]-} == */ ]] && compopt -o nospace ;;
    esac 2>/dev/null
    return 0
}
complete -o default -F _passepartout passepartout
