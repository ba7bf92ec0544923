# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_otto_global_optspecs
    string join \n v/version c/continue r/resume= session= fork= export= mode= rpc stream no-stream list-models= json provider= model= thinking= permission-mode= skip-permissions allowed-tools= allowed-skills= add-dir= trust-project no-sandbox no-session output-schema= system-prompt= append-system-prompt= mcp-config= persona= extension= no-extension= plain no-mouse h/help
end

function __fish_otto_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_otto_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_otto_using_subcommand
    set -l cmd (__fish_otto_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c otto -n "__fish_otto_needs_command" -s r -l resume -d 'Pick a past chat, or name one by its id' -r
complete -c otto -n "__fish_otto_needs_command" -l session -d 'Go on with this chat; eight characters of its id are enough' -r
complete -c otto -n "__fish_otto_needs_command" -l fork -d 'Go on in a copy of this chat' -r
complete -c otto -n "__fish_otto_needs_command" -l export -d 'Write this chat as one HTML page, to the path that follows or to otto-ID.html' -r
complete -c otto -n "__fish_otto_needs_command" -l mode -d 'The chat view, the answer as text, events as JSON lines, or RPC' -r -f -a "interactive\t''
text\t''
json\t''
rpc\t''"
complete -c otto -n "__fish_otto_needs_command" -l list-models -d 'Print the models that are on offer, or those whose name holds TEXT' -r
complete -c otto -n "__fish_otto_needs_command" -l provider -d 'anthropic, openai, gemini, openrouter, ollama, local or openai-compatible' -r
complete -c otto -n "__fish_otto_needs_command" -l model -d 'The model\'s id' -r
complete -c otto -n "__fish_otto_needs_command" -l thinking -d 'How hard the model reasons' -r -f -a "default\t''
off\t''
minimal\t''
low\t''
medium\t''
high\t''
max\t''"
complete -c otto -n "__fish_otto_needs_command" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_needs_command" -l allowed-tools -d 'Offer only these tools; a name may end in *' -r
complete -c otto -n "__fish_otto_needs_command" -l allowed-skills -d 'Offer only these skills; an empty list means none' -r
complete -c otto -n "__fish_otto_needs_command" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_needs_command" -l output-schema -d 'A JSON Schema, or @FILE, that the final answer must meet' -r
complete -c otto -n "__fish_otto_needs_command" -l system-prompt -d 'Replace the whole system prompt with this file' -r -F
complete -c otto -n "__fish_otto_needs_command" -l append-system-prompt -d 'Add this text to the system prompt' -r
complete -c otto -n "__fish_otto_needs_command" -l mcp-config -d 'Also use the MCP servers in this file' -r -F
complete -c otto -n "__fish_otto_needs_command" -l persona -d 'A preset of prompt, mode, tools and output schema' -r -f -a "reviewer\t''"
complete -c otto -n "__fish_otto_needs_command" -l extension -d 'Turn on ask-user, dag-validation, memory, skills or subagent; may be repeated' -r
complete -c otto -n "__fish_otto_needs_command" -l no-extension -d 'Turn one of those off; may be repeated' -r
complete -c otto -n "__fish_otto_needs_command" -s v -l version -d 'Print the version'
complete -c otto -n "__fish_otto_needs_command" -s c -l continue -d 'Go on with this project\'s last chat'
complete -c otto -n "__fish_otto_needs_command" -l rpc -d 'Take commands and give events as JSON lines'
complete -c otto -n "__fish_otto_needs_command" -l stream -d 'Print text as it arrives, even into a pipe'
complete -c otto -n "__fish_otto_needs_command" -l no-stream -d 'Print only the final answer, even on a terminal'
complete -c otto -n "__fish_otto_needs_command" -l json -d 'With --list-models, print JSON'
complete -c otto -n "__fish_otto_needs_command" -l skip-permissions -d 'The same as --permission-mode bypassPermissions; the safety checks remain'
complete -c otto -n "__fish_otto_needs_command" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_needs_command" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_needs_command" -l no-session -d 'Store no chat; file versions are still kept'
complete -c otto -n "__fish_otto_needs_command" -l plain -d 'Print the chat line by line, for screen readers'
complete -c otto -n "__fish_otto_needs_command" -l no-mouse -d 'Leave the mouse to the terminal'
complete -c otto -n "__fish_otto_needs_command" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_needs_command" -a "permissions" -d 'List, add and remove rules, or check a command against them'
complete -c otto -n "__fish_otto_needs_command" -a "files" -d 'Versions, the trash and undo'
complete -c otto -n "__fish_otto_needs_command" -a "chats" -d 'List, rename and delete past chats'
complete -c otto -n "__fish_otto_needs_command" -a "af" -d 'Work with a running Airflow'
complete -c otto -n "__fish_otto_needs_command" -a "dags" -d 'Check, upgrade, draw and test Dags'
complete -c otto -n "__fish_otto_needs_command" -a "send" -d 'Attach a file or selection to the project\'s open chat, from an editor'
complete -c otto -n "__fish_otto_needs_command" -a "link-astro" -d 'Make `astro otto` open this program'
complete -c otto -n "__fish_otto_needs_command" -a "doctor" -d 'Report on the set-up, with the fix for each problem'
complete -c otto -n "__fish_otto_needs_command" -a "completions" -d 'Print a completion script'
complete -c otto -n "__fish_otto_needs_command" -a "extract" -d 'Convert one document, in a process of its own'
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -f -a "list" -d 'Show every rule, with the file that it comes from'
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -f -a "add" -d 'Add a rule'
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -f -a "remove" -d 'Remove a rule, a pathDeny entry or a pattern'
complete -c otto -n "__fish_otto_using_subcommand permissions; and not __fish_seen_subcommand_from list add remove check" -f -a "check" -d 'Give the verdict on a shell command and the reason for it, without running it'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from list" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from list" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from list" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from list" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from add" -l scope -d 'The file to add it to' -r -f -a "user\t'~/.astro/otto/permissions.json, for all your projects'
project\t'.astro/otto/permissions.json, to commit'
local\t'.astro/otto/permissions.local.json, for you in this project'"
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from add" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from add" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from add" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from add" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from remove" -l scope -d 'Remove it only from this file' -r -f -a "user\t'~/.astro/otto/permissions.json, for all your projects'
project\t'.astro/otto/permissions.json, to commit'
local\t'.astro/otto/permissions.local.json, for you in this project'"
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from remove" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from remove" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from remove" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from remove" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from check" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from check" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from check" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from check" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from check" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand permissions; and __fish_seen_subcommand_from check" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "locations" -d 'List the working directories'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "changes" -d 'List the files that Otto has changed in this project'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "versions" -d 'List the earlier states of a path, or of all changed files'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "trash" -d 'List what was deleted in the last 30 days'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "diff" -d 'Show what restoring a path would change'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "restore" -d 'Bring back an earlier state of a file, or a deleted file or directory'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "undo" -d 'Take back the last turn\'s changes in this project'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "redo" -d 'Take back the last undo'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "adopt" -d 'Take over the chats and versions of a project that was copied here and removed, or list such projects'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "repair" -d 'Rebuild a corrupt index of the versions and the trash, and keep the old one'
complete -c otto -n "__fish_otto_using_subcommand files; and not __fish_seen_subcommand_from locations changes versions trash diff restore undo redo adopt repair prune" -f -a "prune" -d 'Free space by forgetting older versions and trash for good, in every project'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from locations" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from locations" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from locations" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from locations" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from locations" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from locations" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -l filter -d 'Only paths that contain this' -r
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -l sort -d 'The order of the list' -r -f -a "newest\t''
name\t''
size\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from changes" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -l filter -d 'Only paths that contain this' -r
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -l sort -d 'The order of the list' -r -f -a "newest\t''
name\t''
size\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from versions" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -l filter -d 'Only paths that contain this' -r
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -l sort -d 'The order of the list' -r -f -a "newest\t''
name\t''
size\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from trash" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from diff" -l version -d 'An id from `otto files versions` [default: the newest]' -r
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from diff" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from diff" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from diff" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from diff" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from diff" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from restore" -l version -d 'An id from `otto files versions` [default: the newest]' -r
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from restore" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from restore" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from restore" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from restore" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from restore" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -s y -l yes -d 'Do not ask first'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -l include-unattributed -d 'Also revert the changes that Otto cannot attribute to its own commands'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -l keep-unattributed -d 'Keep those changes, so that the next undo goes to the turn before'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from undo" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from redo" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from redo" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from redo" -s y -l yes -d 'Do not ask first'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from redo" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from redo" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from redo" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from adopt" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from adopt" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from adopt" -s y -l yes -d 'Do not ask first'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from adopt" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from adopt" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from adopt" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from repair" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from repair" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from repair" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from repair" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from repair" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from prune" -l days -d 'How many days to keep' -r
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from prune" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from prune" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from prune" -s y -l yes -d 'Do not ask first'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from prune" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from prune" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand files; and __fish_seen_subcommand_from prune" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -f -a "list" -d 'This project\'s chats, the last used first'
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -f -a "rename" -d 'Give a chat a new title'
complete -c otto -n "__fish_otto_using_subcommand chats; and not __fish_seen_subcommand_from list rename delete" -f -a "delete" -d 'Delete a chat for good. The versions of the files that it changed stay'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from list" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from list" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from list" -l all -d 'Those of every project'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from list" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from list" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from rename" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from rename" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from rename" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from rename" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from rename" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from rename" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from delete" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from delete" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from delete" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from delete" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from delete" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand chats; and __fish_seen_subcommand_from delete" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "health" -d 'Airflow\'s version and health, its import errors and the last day\'s failed runs'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "dags" -d 'List, read and pause Dags, and see import errors'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "runs" -d 'List, diagnose, trigger and clear runs'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "tasks" -d 'Tasks, their logs, and clearing them'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "assets" -d 'Assets (datasets on Airflow 2) and their events'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "config" -d 'Connections, variables, pools, providers and settings, with secrets masked'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "api" -d 'Call any endpoint of the REST API'
complete -c otto -n "__fish_otto_using_subcommand af; and not __fish_seen_subcommand_from health dags runs tasks assets config api instance" -f -a "instance" -d 'See which Airflow is used, and switch'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from health" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from health" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from health" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from health" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from health" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from health" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from health" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "list" -d 'List Dags'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "get" -d 'Show a Dag\'s settings'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "source" -d 'Print the source that Airflow last parsed'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "explore" -d 'Show a Dag\'s settings, tasks and source'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "stats" -d 'Count runs by state'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "pause" -d 'Stop scheduling a Dag'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "unpause" -d 'Let a Dag run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "errors" -d 'List the files that do not import, with the cause'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from dags" -f -a "warnings" -d 'List Airflow\'s warnings about Dags'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "list" -d 'List runs, newest first'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "get" -d 'Show a run and its tasks'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "diagnose" -d 'Say why a run failed: the first failures, their exceptions, your code\'s lines and the end of the log'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "trigger" -d 'Start a run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "trigger-wait" -d 'Start a run, wait for its end, and diagnose it if it fails'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "wait" -d 'Wait for a run\'s end, and diagnose it if it fails'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "clear" -d 'Run all of a run\'s tasks again'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from runs" -f -a "delete" -d 'Delete a run and its history'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -f -a "list" -d 'List a Dag\'s tasks and what follows each'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -f -a "get" -d 'Show a task\'s definition'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -f -a "instance" -d 'Show a task in one run, with its rendered templates'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -f -a "logs" -d 'Print the end of a task\'s log, or the lines that match'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from tasks" -f -a "clear" -d 'Run some of a run\'s tasks again. It only lists them, unless given --no-dry-run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -f -a "list" -d 'List assets, with the Dags that make and use them'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -f -a "events" -d 'List updates to assets, newest first'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from assets" -f -a "triggers" -d 'List the updates that started a run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "show" -d 'Print Airflow\'s settings, where it exposes them'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "version" -d 'Print Airflow\'s version'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "connections" -d 'List the connections in Airflow\'s database'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "connection" -d 'Show one connection'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "variables" -d 'List the variables in Airflow\'s database'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "variable" -d 'Show one variable'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "pools" -d 'List pools and their use'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "pool" -d 'Show one pool'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "plugins" -d 'List plugins'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from config" -f -a "providers" -d 'List the installed providers'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -s X -l method -d 'GET, POST, PATCH, PUT or DELETE' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -s F -l field -d 'A parameter, in the query of a GET and otherwise in the body. A value that is JSON is sent as that' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -s f -l raw-field -d 'The same, but always a string' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -l body -d 'The whole body' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from api" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -l instance -d 'Use this instance in place of the current one' -r
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -f -a "list" -d 'List the instances that Otto knows'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -f -a "current" -d 'Print the one in use'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -f -a "use" -d 'Use this one in this project from now on'
complete -c otto -n "__fish_otto_using_subcommand af; and __fish_seen_subcommand_from instance" -f -a "reset" -d 'Forget that choice'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -l yes -d 'Download packages without asking'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -f -a "check" -d 'Find what breaks, changes or is deprecated, then import the Dags. Exits with 1 if anything breaks'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -f -a "upgrade" -d 'Plan an upgrade of Airflow or of one library. Exits with 1 while anything breaks'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -f -a "lookup" -d 'Show a symbol\'s location, signature and docstring'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -f -a "graph" -d 'Draw a Dag\'s tasks and edges'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -f -a "schedule" -d 'List a Dag\'s next runs with their data intervals'
complete -c otto -n "__fish_otto_using_subcommand dags; and not __fish_seen_subcommand_from check upgrade lookup graph schedule test" -f -a "test" -d 'Run a Dag or one task on a scratch metadata database. Exits with 1 if it fails'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l airflow -d 'The Airflow version to check for [default: the project\'s]' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l static -d 'Run none of the project\'s code'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l yes -d 'Download packages without asking'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from check" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l to -d 'The version to move to' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l package -d 'A provider or library to upgrade in place of Airflow. Both its wheels are downloaded' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l from -d 'The version in use now [default: the pinned or installed one]' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l python -d 'A virtualenv with either version, to use in place of downloading one. May be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l fix -d 'Move the pins and apply the mechanical rewrites, then import the project on both versions'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l static -d 'Leave out those imports'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l yes -d 'Download packages without asking'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from upgrade" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l package -d 'The package that holds it [default: told from the name]' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l at -d 'The package\'s version, which is downloaded if need be [default: the installed or pinned one]' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l yes -d 'Download packages without asking'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from lookup" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from graph" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from graph" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from graph" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from graph" -l yes -d 'Download packages without asking'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from graph" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from graph" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from graph" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -s n -l count -d 'How many runs' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -l from -d 'List runs from this date on [default: now]' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -l yes -d 'Download packages without asking'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from schedule" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l date -d 'The logical date' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l conf -d 'The run\'s configuration' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l var -d 'An Airflow variable. May be repeated' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l conn -d 'An Airflow connection, as a URI or JSON. May be repeated' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l timeout -d 'Give up after this long' -r
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l yes -d 'Download packages without asking'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand dags; and __fish_seen_subcommand_from test" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand send" -l open -d 'Tell Otto which file the editor shows' -r -F
complete -c otto -n "__fish_otto_using_subcommand send" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand send" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand send" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand send" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand send" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand link-astro" -l dir -d 'The directory for the link; by default, one on your PATH' -r -F
complete -c otto -n "__fish_otto_using_subcommand link-astro" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand link-astro" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand link-astro" -l remove -d 'Remove the link'
complete -c otto -n "__fish_otto_using_subcommand link-astro" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand link-astro" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand link-astro" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand doctor" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand doctor" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand doctor" -l json -d 'Print JSON'
complete -c otto -n "__fish_otto_using_subcommand doctor" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand doctor" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand completions" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand completions" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand completions" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand completions" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand completions" -s h -l help -d 'Print help'
complete -c otto -n "__fish_otto_using_subcommand extract" -l format -d 'The file\'s format, if its name does not tell' -r -f -a "pdf\t''
word\t''
slides\t''
sheet\t''
open-document\t''
rtf\t''
epub\t''
parquet\t''
html\t'For pages from the web. An HTML file on disk is source code, and is read as it is'"
complete -c otto -n "__fish_otto_using_subcommand extract" -l image -d 'Print the picture on this page of a PDF, in place of the text' -r
complete -c otto -n "__fish_otto_using_subcommand extract" -l permission-mode -d 'What Otto may do without asking' -r -f -a "plan\t''
confirmEdits\t''
default\t''
acceptEdits\t''
bypassPermissions\t''"
complete -c otto -n "__fish_otto_using_subcommand extract" -l add-dir -d 'Add a working directory; may be repeated' -r -F
complete -c otto -n "__fish_otto_using_subcommand extract" -l trust-project -d 'Accept this project\'s allow rules, default mode, MCP servers and endpoints for this run'
complete -c otto -n "__fish_otto_using_subcommand extract" -l no-sandbox -d 'Run commands unconfined, in a container that is its own sandbox'
complete -c otto -n "__fish_otto_using_subcommand extract" -s h -l help -d 'Print help (see more with \'--help\')'
