package reason

import (
	"cmp"
	"maps"
	"slices"
)

// Code names a kind of reason. Codes are stored and reported, so one is never
// renamed or reused.
type Code string

// Exit is a process exit code. It is all that RAUC passes on from a slot hook.
type Exit int

// The exit codes of every Pawl command.
const (
	ExitOK         Exit = 0
	ExitFailure    Exit = 1
	ExitUsage      Exit = 2
	ExitRefused    Exit = 10
	ExitBadPlan    Exit = 11
	ExitNotDone    Exit = 12
	ExitUnresolved Exit = 13
	ExitConflict   Exit = 14
	ExitState      Exit = 15
	ExitSuperseded Exit = 20
	ExitRejected   Exit = 21
)

// Definition is what the manual says about a code.
type Definition struct {
	Code    Code
	Exit    Exit
	Meaning string
	// Remedy is empty where nobody needs to act.
	Remedy string
}

var catalog = map[Code]Definition{}

func define(code Code, exit Exit, meaning, remedy string) Code {
	if _, taken := catalog[code]; taken {
		panic("reason: code defined twice: " + code)
	}
	catalog[code] = Definition{Code: code, Exit: exit, Meaning: meaning, Remedy: remedy}
	return code
}

// Exit is how a command that ends for this reason exits. A code from a newer
// Pawl counts as a plain failure.
func (c Code) Exit() Exit {
	if definition, known := catalog[c]; known {
		return definition.Exit
	}
	return ExitFailure
}

// Catalog lists every code in alphabetical order.
func Catalog() []Definition {
	return slices.SortedFunc(maps.Values(catalog), func(a, b Definition) int { return cmp.Compare(a.Code, b.Code) })
}
