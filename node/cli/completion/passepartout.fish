function __passepartout_complete
    set -l program (commandline -opc)[1]
    set program (string replace -r '^~' $HOME -- $program)
    set -l typed (commandline -cp | string collect)
    set -l said ($program completion fish --line="$typed" 2>/dev/null)
    set -l word (commandline -ct)
    set -l lead (string match -r -- '^--[^=]*=' "$word")
    set word (string replace -r -- '^--[^=]*=' '' "$word")
    switch "$said[1]"
        case files
            string join \n -- "$lead"(__fish_complete_path "$word")
        case folders
            string join \n -- "$lead"(__fish_complete_directories "$word" '')
        case words
            string join \n -- $said[2..]
    end
end

complete --command passepartout --no-files --arguments '(__passepartout_complete)'
