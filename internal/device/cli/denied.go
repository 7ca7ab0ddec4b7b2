package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"

	"pawl/internal/wire/reason"
)

// deviceFaults are the reasons that a file of the device's own gives when it cannot be opened.
var deviceFaults = []reason.Code{reason.StateUnwritable, reason.StateMissing, reason.BadConfig, reason.BadTrust}

// needsRoot rewords a failure that is the user's lack of rights, whose usual advice would be to repair a sound
// device. It returns nil for any other. A reason keeps its cause only as text.
func needsRoot(err error) *reason.Reason {
	if err == nil || os.Geteuid() == 0 {
		return nil
	}
	why := reason.Of(err)
	if !slices.Contains(deviceFaults, why.Code) || !strings.Contains(why.Text, syscall.EACCES.Error()) {
		return nil
	}
	return reason.NeedsRoot.Because("this command needs root: %s", why.Text)
}

// lacksRights is needsRoot for a command that would go on without the state.
func (e *environment) lacksRights(ctx context.Context) *reason.Reason {
	if os.Geteuid() == 0 {
		return nil
	}
	d, err := e.OpenExistingDevice()
	if err == nil {
		_, err = d.Status(ctx)
	}
	return needsRoot(err)
}
