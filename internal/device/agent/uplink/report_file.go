package uplink

import (
	"context"
	"time"

	"pawl/internal/wire/protocol"
)

// Unsent is what a check-in would say, with what it takes to sign that as a file.
type Unsent struct {
	// State changes when Report does.
	State      string
	Report     protocol.Report
	Credential protocol.Credential
	// Token is the enrolment token, if the device has one.
	Token string
}

// ReadUnsent gathers a report with the whole log, since no reply will say how much of
// it the fleet has. It needs no URL, and makes the credential if there is none.
func ReadUnsent(ctx context.Context, options Options) (Unsent, error) {
	// The log is read first, so that the status is never older.
	log, err := options.Device.Log(ctx, 0, protocol.MaxFileEntries)
	if err != nil {
		return Unsent{}, err
	}
	u := &Uplink{options: options, file: credentialFileOf(options.Config, options.FS, options.StateDir)}
	checkIn, err := u.buildCheckIn(ctx, &serverView{})
	if err != nil {
		return Unsent{}, err
	}
	unsent := Unsent{State: checkIn.State, Report: *checkIn.Report, Credential: *u.credential.Load()}
	if unsent.Report.Log.Head != log.Head {
		unsent.State = "" // The log has grown meanwhile.
	}
	unsent.Report.Log = log
	// Only an enrolment needs the token, and the fleet says so if it misses one.
	unsent.Token, _ = options.Config.EnrolmentToken(unsent.Credential.Device)
	return unsent, nil
}

// Sign returns the report as a file. stamp is that of the stick, or empty.
func (u Unsent) Sign(made time.Time, stamp string) ([]byte, error) {
	return protocol.ReportFile{Made: made.UTC(), Stamp: stamp, Report: u.Report}.Sign(u.Credential, u.Token)
}
