#compdef passepartout

_passepartout() {
    local -a said ended unended
    local program=${(Q)words[1]}
    said=("${(@f)$(${program/#\~/$HOME} completion zsh --line="${words[1,CURRENT]}" 2>/dev/null)}")
    compset -P 1 '--[^=]#='
    case $said[1] in
        files) _files ;;
        folders) _files -/ ;;
        *)
            shift said
            unended=(${(M)said:#*/})
            ended=(${said:#*/})
            _describe value ended -M 'm:{a-zA-Z}={A-Za-z}' -- unended -S ''
            ;;
    esac
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _passepartout "$@"
else
    compdef _passepartout passepartout
fi
