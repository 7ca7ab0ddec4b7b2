package rollout

import (
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// approvedLocally stands for the approver where the fleet gave no approval.
const approvedLocally = "on the device"

// TakenApproval is one on which a device has acted. The fleet's own records cannot tell:
// its approval may have come after a local one, or have been lost in a restore.
type TakenApproval struct {
	Epoch      string `json:"epoch"`
	Generation uint64 `json:"generation"`
	Signed     bool   `json:"signed,omitzero"`
}

// takeApprovals lists those in new log entries, and keeps the last for an attempt that has yet to begin.
func (d *Device) takeApprovals(entries []protocol.LogEntry) (approvals []TakenApproval) {
	for _, entry := range entries {
		if entry.Code == reason.Approved {
			d.Approval = TakenApproval{reason.Clip(entry.Epoch, maxRowNameBytes), entry.Generation, strings.HasSuffix(entry.Text, " by the authority")}
			approvals = append(approvals, d.Approval)
		}
	}
	return approvals
}

// approvalOf is zero if none of these is for the attempt's intent.
func approvalOf(attempt protocol.Attempt, approvals ...TakenApproval) TakenApproval {
	for _, a := range approvals {
		if a.Generation == uint64(attempt.Generation) && a.Epoch == string(attempt.Epoch) {
			return a
		}
	}
	return TakenApproval{}
}

// approver corrects the one that the fleet's records give.
func (a TakenApproval) approver(recorded string) string {
	switch {
	case a == TakenApproval{}:
		return recorded
	case !a.Signed:
		return approvedLocally
	case recorded == approvedLocally:
		return ""
	}
	return recorded
}
