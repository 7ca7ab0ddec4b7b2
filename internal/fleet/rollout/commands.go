package rollout

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// PendingCommands are what has been decided for one device, until it shows that it has heard.
type PendingCommands struct {
	// Approvals are the campaigns that are approved for this device alone, and Approvers says by whom.
	Approvals []ID          `json:"approvals,omitempty"`
	Approvers map[ID]string `json:"approvers,omitempty"`
	// Retry allows a campaign one more attempt after RetryAfter.
	Retry      ID                  `json:"retry,omitzero"`
	RetryAfter statement.AttemptID `json:"retry_after,omitempty"`
	// RetryDownload ends a stop, and Waivers are the campaigns that may pass this device's limits on data.
	RetryDownload DownloadRetry `json:"retry_download,omitzero"`
	Waivers       []ID          `json:"waivers,omitempty"`
	// Passes is the pause or the halt in which an operator retried the device.
	Passes      Stop                   `json:"passes,omitzero"`
	Reconcile   *statement.Reconcile   `json:"reconcile,omitempty"`
	Ledger      *statement.Ledger      `json:"ledger,omitempty"`
	Resolutions []statement.Resolution `json:"resolutions,omitempty"`
	Assumptions *statement.Assumptions `json:"assumptions,omitempty"`
	Redos       []PendingRedo          `json:"redos,omitempty"`
	// Excused is an attempt that met a doubt which an assumption answers. If it fails, it is given back.
	Excused statement.AttemptID `json:"excused,omitempty"`
	// ReconciledBy gave Reconcile and Ledger.
	ReconciledBy string `json:"reconciled_by,omitempty"`
}

// Stop is one pause or halt of a campaign.
type Stop struct {
	Campaign ID  `json:"campaign"`
	Number   int `json:"number"`
}

// ledgerMessages lists the orders about effects. They go ahead of any intent, whose install they may spare a failure.
func (p PendingCommands) ledgerMessages(domain statement.Domain) (messages []Message) {
	if p.Assumptions != nil {
		assumptions := *p.Assumptions
		assumptions.Domain = domain
		messages = append(messages, newMessage(assumptions))
	}
	// The rest follow as these are taken. A device can list only so many as heard.
	for _, redo := range p.Redos[:min(len(p.Redos), protocol.MaxHeard/4)] {
		if redo.Domain = domain; !redo.Withheld {
			messages = append(messages, newMessage(redo.Redo))
		}
	}
	return messages
}

// pruneCommands drops the commands that the device has carried out or outlived.
func (d *Device) pruneCommands() {
	status, commands := d.Status(), &d.Commands
	if commands.Reconcile != nil && commands.Reconcile.Nonce != nonceOf(status) {
		commands.Reconcile = nil
	}
	if commands.Ledger != nil && !commands.Ledger.Answers(status.Ledger.Nonce, status.Ledger.ID) {
		commands.Ledger = nil
	}
	if last := d.LastAttempt(); last == nil || last.ID != commands.RetryAfter {
		commands.Retry, commands.RetryAfter = 0, ""
	}
	if commands.RetryDownload != d.stoppedDownload() {
		commands.RetryDownload = DownloadRetry{}
	}
	d.pruneRedos()
	if len(commands.Resolutions) > 0 {
		items := d.Questions()
		commands.Resolutions = slices.DeleteFunc(slices.Clone(commands.Resolutions), func(resolution statement.Resolution) bool {
			return !slices.ContainsFunc(items, func(item QueueItem) bool { return d.answers(resolution, item) })
		})
	}
}

func (p *PendingCommands) approve(campaign ID, by string) {
	approvers := map[ID]string{campaign: by}
	for _, earlier := range p.Approvals {
		approvers[earlier] = p.Approvers[earlier]
	}
	p.Approvals, p.Approvers = append(p.Approvals, campaign), approvers
}
