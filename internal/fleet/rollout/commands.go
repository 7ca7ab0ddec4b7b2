package rollout

import (
	"slices"

	"pawl/internal/wire/statement"
)

// PendingCommands are what has been decided for one device, until it shows that it has heard.
type PendingCommands struct {
	Approvals []ID `json:"approvals,omitempty"`
	// Retry allows a campaign one more attempt after RetryAfter. Only in RetryIn, the epoch
	// of the command, does it pass a pause: a restored database may have forgotten a cancel.
	Retry       ID                     `json:"retry,omitzero"`
	RetryAfter  statement.AttemptID    `json:"retry_after,omitempty"`
	RetryIn     statement.Epoch        `json:"retry_in,omitempty"`
	Reconcile   *statement.Reconcile   `json:"reconcile,omitempty"`
	Ledger      *statement.Ledger      `json:"ledger,omitempty"`
	Resolutions []statement.Resolution `json:"resolutions,omitempty"`
	// ReconciledBy gave Reconcile and Ledger.
	ReconciledBy string `json:"reconciled_by,omitempty"`
}

// Retries reports whether a retry of the campaign was given in this epoch.
func (p PendingCommands) Retries(campaign ID, epoch statement.Epoch) bool {
	return p.Retry == campaign && p.RetryIn == epoch
}

// pruneCommands drops the commands that the device has carried out or outlived.
func (d *Device) pruneCommands() {
	status, commands := d.Status(), &d.Commands
	if commands.Reconcile != nil && commands.Reconcile.Nonce != nonceOf(status) {
		commands.Reconcile = nil
	}
	if commands.Ledger != nil && commands.Ledger.Nonce != status.Ledger.Nonce {
		commands.Ledger = nil
	}
	commands.Approvals = slices.DeleteFunc(slices.Clone(commands.Approvals), func(id ID) bool { return d.Matched && id < d.Floor })
	if len(commands.Approvals) == 0 {
		commands.Approvals = nil
	}
	if last := d.LastAttempt(); last == nil || last.ID != commands.RetryAfter {
		commands.Retry, commands.RetryAfter, commands.RetryIn = 0, "", ""
	}
	if len(commands.Resolutions) > 0 {
		items := d.Questions()
		commands.Resolutions = slices.DeleteFunc(slices.Clone(commands.Resolutions), func(resolution statement.Resolution) bool {
			return !slices.ContainsFunc(items, func(item QueueItem) bool { return d.answers(resolution, item) })
		})
	}
}
