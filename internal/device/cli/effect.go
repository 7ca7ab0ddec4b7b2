package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/state"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func effectCommand() *cobra.Command {
	return cmdline.Group("effect", "See and resolve the effects in the ledger",
		&cobra.Command{Use: "list", Short: "List every effect, oldest first", Args: cobra.NoArgs, RunE: run(listEffects)},
		&cobra.Command{
			Use: "show KEY", Short: "Show an effect's history, and the command that resolves it", Args: cobra.ExactArgs(1), RunE: run(showEffect),
			Long: "Show an effect's history, and the command that resolves it.\nKEY is a key, its first digits, or the name of an effect that has one record.",
		},
		effectReconcileCommand(), effectResolveCommand(), effectDismissCommand(), effectRedoCommand(),
	)
}

// effectView is an effect as the commands print it.
type effectView struct {
	Ledger   string       `json:"ledger"`
	Key      effect.Key   `json:"key"`
	Name     string       `json:"name"`
	Version  int          `json:"version"`
	Class    effect.Class `json:"class"`
	Scope    effect.Scope `json:"scope"`
	State    effect.State `json:"state"`
	Owed     bool         `json:"owed"`
	Dispatch uint64       `json:"dispatch"`
	Receipt  string       `json:"receipt"`
	Attempt  string       `json:"attempt,omitempty"`
	// Why is absent for an effect that is done.
	Why *reason.Reason `json:"why,omitzero"`
}

func viewEffect(ledger *effect.Ledger, r effect.Record) effectView {
	return effectView{
		Ledger: ledger.Header().ID, Key: r.Key, Name: r.Name, Version: r.Version, Class: r.Class, Scope: r.Scope,
		State: r.State, Owed: r.Owed(), Dispatch: r.Dispatch, Receipt: r.Receipt, Attempt: r.Attempt, Why: r.Reason(),
	}
}

func (v effectView) stateText() string {
	if v.Owed {
		return string(v.State) + " (owed)"
	}
	return string(v.State)
}

func (e *environment) openLedger(ctx context.Context) (*state.Store, *effect.Ledger, error) {
	store, err := e.OpenStore()
	if err != nil {
		return nil, nil, err
	}
	ledger, err := store.Ledger(ctx)
	return store, ledger, err
}

// selectEffect opens the ledger, and finds the record that a KEY argument means.
func (e *environment) selectEffect(ctx context.Context, key string) (store *state.Store, ledger *effect.Ledger, record effect.Record, err error) {
	if store, ledger, err = e.openLedger(ctx); err == nil {
		record, err = ledger.Select(key)
	}
	return store, ledger, record, err
}

func listEffects(ctx context.Context, env *environment, _ []string) error {
	_, ledger, err := env.openLedger(ctx)
	if err != nil {
		return err
	}
	records, err := ledger.Records()
	if err != nil {
		return err
	}
	records = slices.DeleteFunc(records, func(r effect.Record) bool { return r.IsHookCall() && !r.Owed() })
	views := make([]effectView, len(records))
	rows := [][]string{{"KEY", "EFFECT", "ONCE PER", "STATE", "RECEIPT"}}
	for i, record := range records {
		views[i] = viewEffect(ledger, record)
		receipt, _, _ := strings.Cut(record.Receipt, "\n")
		rows = append(rows, []string{record.Key.Short(), record.Name, record.Scope.String(), views[i].stateText(), reason.Clip(receipt, 40)})
	}
	return cmdline.Result(env.Output, views, func() {
		if len(views) == 0 {
			env.Linef("The ledger has no effects.")
			return
		}
		env.Table(rows)
	})
}

func showEffect(ctx context.Context, env *environment, args []string) error {
	_, ledger, record, err := env.selectEffect(ctx, args[0])
	if err != nil {
		return err
	}
	view := viewEffect(ledger, record)
	detail := struct {
		effectView
		Resolutions []effect.Resolution `json:"resolutions"`
		History     []effect.Event      `json:"history"`
	}{view, record.Resolutions, record.History}
	return cmdline.Result(env.Output, detail, func() {
		rows := [][]string{
			{"effect", record.Name + ", version " + strconv.Itoa(record.Version) + ", " + string(record.Class)},
			{"once per", record.Scope.String()},
			{"state", view.stateText()},
			{"key", string(record.Key)},
			{"ledger", view.Ledger},
			{"dispatch", strconv.FormatUint(record.Dispatch, 10)},
		}
		if record.Receipt != "" {
			rows = append(rows, []string{"receipt", record.Receipt})
		}
		if view.Why != nil {
			rows = append(rows, []string{"why", view.Why.Text})
		}
		if view.Why != nil && view.Why.Next != "" {
			rows = append(rows, []string{"next", view.Why.Next})
		}
		env.Table(rows)
		env.printHistory(record.History)
	})
}

func (e *environment) printHistory(history []effect.Event) {
	if len(history) == 0 {
		return
	}
	rows := [][]string{{"TIME", "STATE", "DISPATCH", "ATTEMPT", "NOTE"}}
	for _, event := range history {
		rows = append(rows, []string{event.At.Format(time.RFC3339), string(event.Became), strconv.FormatUint(event.Dispatch, 10), event.Attempt, event.Text})
	}
	e.Linef("")
	e.Table(rows)
}

func (e *environment) printReport(report hook.Report) {
	e.printResults(report.Effects)
	for _, note := range report.Notes {
		e.Linef("%s", note.Text)
	}
}
