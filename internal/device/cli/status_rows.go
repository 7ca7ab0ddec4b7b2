package cli

import (
	"cmp"
	"fmt"
	"slices"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// attemptsShown is how many of the last attempts people see. JSON has them all.
const attemptsShown = 5

// rows lays a status out for people, with what to do about it last.
func (v *statusView) rows() [][]string {
	if v.Campaign.ID == "" {
		return append(v.faultRows(), v.holdRows()...)
	}
	return slices.Concat([][]string{{"Device", v.identity()}}, v.Fleet.rows(), [][]string{
		{"Agent", v.agent()},
		{"Running", v.running()},
		{"Desired", v.desired()},
	}, v.notesRows(), v.attemptRows(), v.progressRows(), v.dataRows(), v.stageRows(), v.effectRows(), v.faultRows(), v.holdRows())
}

func (v *statusView) agent() string {
	switch {
	case v.AgentRunning:
		return "running"
	case v.HoldCode == reason.StateUnwritable || v.HoldCode == reason.StateVolatile:
		return "not known, since the state cannot be written"
	}
	return "not running, so nothing is installed or confirmed; start it with: pawl agent"
}

func (v *statusView) faultRows() (rows [][]string) {
	for _, fault := range v.Faults {
		if rows = append(rows, []string{"Fault", fault.Text}); fault.Next != "" {
			rows = append(rows, []string{"", "next: " + fault.Next})
		}
	}
	return rows
}

func (v *statusView) identity() string {
	name := cmp.Or(string(v.Device), "(no id)")
	if v.Authority == "" {
		return name + ", which trusts no authority"
	}
	return fmt.Sprintf("%s, following %s", name, statement.Domain{Authority: v.Authority, Epoch: v.Epoch})
}

func (v *statusView) running() string {
	seen := v.Observed
	switch {
	case seen.Health == "":
		return "not known until the agent has reached RAUC"
	case seen.Booted == "":
		return "a system outside RAUC's slots"
	}
	text := fmt.Sprintf("version %s from slot %s, %s", cmp.Or(seen.Version, "unknown"), seen.Booted, seen.Health)
	if seen.Primary != "" && seen.Primary != seen.Booted {
		text += fmt.Sprintf("; slot %s boots next", seen.Primary)
	}
	if seen.Drift {
		text += "; drifted from the last confirmed install"
	}
	return text
}

func (v *statusView) desired() string {
	switch d := v.Desired; {
	case v.Reconciling:
		return "not known: reconciling, with nonce " + string(*v.Nonce)
	case d == nil:
		return "nothing yet"
	case d.Action == statement.None:
		return fmt.Sprintf("generation %d: install nothing", d.Generation)
	case d.ReuseSlot && d.NotReused == "", d.ReuseSlot && !d.Artifact.HasFile():
		return fmt.Sprintf("generation %d: go back to the slot with %s", d.Generation, cmp.Or(d.Version, "bundle "+d.Artifact.SHA256.Short()))
	case d.ReuseSlot:
		return fmt.Sprintf("generation %d: install bundle %s, since %s", d.Generation, d.Artifact.SHA256.Short(), d.NotReused)
	default:
		return fmt.Sprintf("generation %d: install bundle %s", d.Generation, d.Artifact.SHA256.Short())
	}
}

func (v *statusView) notesRows() [][]string {
	if v.Desired == nil || v.Desired.Notes == "" {
		return nil
	}
	heading := []string{"Notes", "of version " + cmp.Or(v.Desired.Version, "unknown")}
	return append([][]string{heading}, cmdline.QuotedRows(1, v.Desired.Notes)...)
}

func (v *statusView) attemptRows() [][]string {
	var rows [][]string
	shown := v.Attempts[max(len(v.Attempts)-attemptsShown, 0):]
	for i, attempt := range shown {
		text := fmt.Sprintf("%s  generation %d  %s", attempt.ID, attempt.Generation, attempt.State)
		if attempt.Epoch != v.Epoch {
			text += fmt.Sprintf("  (epoch %s)", attempt.Epoch)
		}
		if attempt.LeftArtifacts {
			text += "  (artifacts not taken back)"
		}
		if rows = append(rows, []string{"Attempt", text}); i == len(shown)-1 {
			rows = append(rows, []string{"", attempt.Text})
		}
	}
	return rows
}

func (v *statusView) progressRows() [][]string {
	if v.Progress == nil {
		return nil
	}
	return [][]string{{"Progress", fmt.Sprintf("%d%%  %s", v.Progress.Percent, v.Progress.Step)}}
}

func (v *statusView) stageRows() [][]string {
	if v.OwedStage == nil {
		return nil
	}
	return [][]string{{"Stage", v.OwedStage.Text}, {"", "next: " + v.OwedStage.Next}}
}

func (v *statusView) effectRows() [][]string {
	var rows [][]string
	if v.Ledger.Nonce != "" {
		rows = append(rows, []string{"Ledger", "missing, so effects that need it are refused; see: pawl recover ledger --help (nonce " + string(v.Ledger.Nonce) + ")"})
	}
	if low := v.LedgerSpace; low != nil {
		rows = append(rows, []string{"Ledger", low.Text}, []string{"", "next: " + low.Next})
	}
	for _, effect := range v.Ledger.Attention {
		if rows = append(rows, []string{"Effect", effect.Text}); effect.Next != "" && effect.Next != v.HoldNext {
			rows = append(rows, []string{"", "next: " + effect.Next})
		}
	}
	return rows
}

func (v *statusView) holdRows() [][]string {
	if v.Hold == nil {
		return nil
	}
	rows := [][]string{{"Hold", *v.Hold}}
	if v.HoldNext != "" {
		rows = append(rows, []string{"Next", v.HoldNext})
	}
	return rows
}
