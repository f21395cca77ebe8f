#compdef sysprof
# Completion for zsh. It asks the program itself for its commands, options and choices.

setopt local_options extended_glob
local -a program=(${~words[1]}) commands specs match mbegin mend
local help line action about choices

while true; do
	help=$(ARGP_HELP_FMT=rmargin=999 $program --help 2>/dev/null)
	[[ $help = *$'\nCommands:\n'* ]] || break
	commands=(${${${(f)${${help#*$'\nCommands:\n'}%%$'\n\n'*}}#  }/ ##/:})
	if ((CURRENT == 2)); then
		_describe command commands
		return
	fi
	((${commands[(I)${(b)words[2]}:*]})) || return 1
	program+=($words[2])
	shift words
	((CURRENT--))
done

# argp puts the description of a long option on the next line.
for line in ${(f)${help//$'\n'[ ](#c20,)/  }}; do
	[[ $line = (#b)'  '(-[^-]|'  ')(', '|'  ')(--[a-z-]##)(=[^ ]##|)' '#(*) ]] || continue
	about="[${match[5]//(#m)[\[\]:\\]/\\$MATCH}]"
	case ${match[4]#=} in
	'') action='' ;;
	FILE) action=':file:_files' ;;
	DIR) action=':folder:_files -/' ;;
	PID*) action=':process:_pids' ;;
	KEY | FORMAT | METHOD)
		choices="${${${$($program $match[3]= --help 2>&1)#* takes }%%,*}//\|/ }"
		# A bare colon, as in label:KEY, would end the action.
		action=":value:(${choices//:/\\:})"
		;;
	*) action=':value: ' ;;
	esac
	specs+=("*$match[3]${action:+=}$about$action")
	[[ $match[1] = -[[:alpha:]] ]] && specs+=("*$match[1]${action:++}$about$action")
done
_arguments -S $specs '*:file:_files'
