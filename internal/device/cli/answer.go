package cli

import (
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

// printAnswer prints a decision, and exits as its reason does.
func (e *environment) printAnswer(answer reason.Entry, err error) error {
	if err != nil {
		return err
	}
	err = cmdline.Result(e.Output, answer, func() {
		e.Linef("%s: %s", answer.Decision, answer.Text)
		if answer.Next != "" {
			e.Linef("next: %s", answer.Next)
		}
	})
	if exit := answer.Code.Exit(); err == nil && exit != reason.ExitOK {
		return cmdline.Exited(exit)
	}
	return err
}
