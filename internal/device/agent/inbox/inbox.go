// Package inbox submits the statements in a drop folder or on a USB stick, and finds the
// bundles that lie beside them. All that it writes there is the device's report.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sort"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/device/watch"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	// debounceDelay lets a copy into the folder get on before the folder is read.
	debounceDelay = 200 * time.Millisecond
	// failureDelay keeps a write that fails, and so is an event, from being tried without a pause.
	failureDelay = 2 * time.Second
	// lookInterval is for network filesystems, which send no events.
	lookInterval = 30 * time.Second
)

// Inbox reads a set of directories for a device.
type Inbox struct {
	Device *device.Device
	Dirs   []string
	// Report is nil for an inbox that gets no report.
	Report Reporter

	folders []folder
	reports []reportCopy
	// answered spares a file that lies there for months a decision at every
	// scan. It holds for as long as the device stays in the same position.
	answered map[submission]bool
	state    deviceState
	bundles  bundleFinder
	journal  journal
	// retry are the answers that pass by themselves. Each try is logged, and a log entry wakes the inbox, so they wait for the timer.
	retry []submission
	// lent is the intent whose URL a bundle in a folder has replaced, or nil.
	lent *loan
}

// loan is what it takes to give an intent its URL back.
type loan struct {
	statement []byte
	url, path string
}

// submission is a statement with the location and the notes found for it.
type submission struct {
	content  digest.SHA256
	location string
	notes    protocol.Notes
}

// deviceState is what can turn a refused statement into an accepted one.
type deviceState struct {
	id          statement.DeviceID
	domain      statement.Domain
	mark        statement.Generation
	reconciling bool
	compatible  string
	ledger      string
}

// Run scans whenever the directories or the device's state change, and now and then, until the context ends.
// It fails only if the state cannot be watched.
func (in *Inbox) Run(ctx context.Context) error {
	changed := watch.NewSignal()
	if err := watch.Dirs(ctx, changed, append([]string{in.Device.Store.Dir()}, in.Dirs...)...); err != nil {
		logline.Warn("the inbox is read only on its timer", "error", err)
		if err := watch.Dirs(ctx, changed, in.Device.Store.Dir()); err != nil {
			return err
		}
	}
	in.scanAtEach(ctx, changed, time.Tick(lookInterval))
	return nil
}

func (in *Inbox) scanAtEach(ctx context.Context, changed watch.Signal, ticks <-chan time.Time) {
	for failure := ""; ; {
		err := in.Scan(ctx)
		switch {
		case err == nil:
			failure = ""
		case ctx.Err() == nil && err.Error() != failure:
			failure = err.Error()
			logline.Error("read the inbox", "error", err)
		}
		if err != nil {
			_ = in.Device.Clock.Sleep(ctx, failureDelay) // The context is looked at next.
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			in.forgetSetbacks()
		case <-changed:
			time.Sleep(debounceDelay)
		}
	}
}

// forgetSetbacks has the next scan try again what may have passed by itself.
func (in *Inbox) forgetSetbacks() {
	for _, each := range in.retry {
		delete(in.answered, each)
	}
	in.retry = nil
	for i, report := range in.reports {
		if report.err != nil {
			in.reports[i] = reportCopy{}
		}
	}
}

// Scan submits every statement that has not had its answer yet, and then brings the reports up to date.
// What is wrong with a directory is no error, and goes to the log and to pawl status.
func (in *Inbox) Scan(ctx context.Context) error {
	if in.folders == nil {
		in.folders, in.reports = make([]folder, len(in.Dirs)), make([]reportCopy, len(in.Dirs))
		in.journal.load(in.Device.Store.Dir())
	}
	var err error
	for moved := true; moved && err == nil; {
		moved, err = in.submitAll(ctx)
	}
	// A report has the log, so that comes first.
	err = errors.Join(err, in.journal.flush(ctx, in.Device.Store))
	faults := in.writeReports(ctx)
	for _, folder := range in.folders {
		faults = append(faults, folder.err)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	in.journal.setFaults(faults)
	return errors.Join(err, in.journal.flush(ctx, in.Device.Store))
}

func (in *Inbox) readState(ctx context.Context) (deviceState, error) {
	status, err := in.Device.Status(ctx)
	now := deviceState{
		id: status.Device, domain: statement.Domain{Authority: status.Authority, Epoch: status.Epoch},
		reconciling: status.Reconciling, compatible: status.Observed.Compatible, ledger: status.Ledger.ID,
	}
	if status.Desired != nil {
		now.mark = status.Desired.Generation
	}
	return now, err
}

// submitAll goes through the files until one moves the device to another domain.
func (in *Inbox) submitAll(ctx context.Context) (moved bool, err error) {
	now, err := in.readState(ctx)
	if err != nil {
		return false, err
	}
	if in.answered == nil || now != in.state {
		in.state, in.answered = now, map[submission]bool{}
	}
	if err := in.endLoan(ctx); err != nil {
		return false, err
	}
	files := in.readFolders()
	if len(files) == 0 {
		in.answered, in.bundles = nil, bundleFinder{}
		return false, nil
	}
	// A handover comes first, since it voids whatever the old domain says.
	// Intents go from the highest down, so that no older one is ever desired.
	sort.SliceStable(files, func(i, j int) bool { // Package slices would add its sorting code to pawl once more for this type.
		a, b := files[i], files[j]
		return cmp.Or(cmp.Compare(a.priority(now.domain), b.priority(now.domain)), cmp.Compare(b.generation, a.generation)) < 0
	})
	return in.submit(ctx, files)
}

// endLoan sends a device back to its link once the stick is pulled. The fleet repeats an intent only to an agent that starts.
func (in *Inbox) endLoan(ctx context.Context) error {
	if in.lent == nil {
		return nil
	}
	if _, err := os.Stat(in.lent.path); err == nil {
		return nil
	}
	_, _, err := in.Device.SubmitFromInbox(ctx, in.lent.statement, in.lent.url, nil)
	if err == nil {
		in.lent = nil
	}
	return err
}

func (in *Inbox) readFolders() (files []*statementFile) {
	for i, dir := range in.Dirs {
		folder := &in.folders[i]
		folder.refresh(dir, in.state.id)
		if files = append(files, folder.statements...); len(folder.statements) == 0 && folder.forOthers > 0 {
			in.journal.addRemark(reason.OutOfScope.Because("%s has statements, and none is for this device, %q", dir, in.state.id))
		}
	}
	return files
}

func (in *Inbox) submit(ctx context.Context, files []*statementFile) (moved bool, err error) {
	var desired campaign.Desired
	err = in.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		desired = *cmp.Or(tx.Record.Desired, &desired)
		return nil
	})
	if err != nil {
		return false, err
	}
	present := map[submission]bool{}
	for _, file := range files {
		found, notes := in.locate(file, desired)
		// The link repeats the intent with its URL, and must not make the device pay for what lies here.
		displaced := found.location != "" && file.signed == desired.Digest && desired.IsRemote()
		if present[found] = true; in.answered[found] && !displaced {
			continue
		}
		content, err := readStatement(file.path)
		if err != nil || digest.Of(content) != file.content {
			clear(in.folders) // It has changed or gone, and the next scan finds out which.
			continue
		}
		answer, logged, err := in.Device.SubmitFromInbox(ctx, content, found.location, notes)
		if err != nil {
			return false, err
		}
		if in.journal.addAnswer(file.content, answer, logged); displaced {
			in.lent = &loan{content, desired.Location, found.location}
		}
		if answer.Decision == reason.Accepted {
			if file.kind == statement.KindHandover {
				return true, nil
			}
			in.answered = maps.Clone(present) // What comes after it may now get another answer.
			desired.Generation = max(desired.Generation, file.generation)
		}
		in.answered[found] = true
		if answer.Code == reason.EffectRunning {
			in.retry = append(in.retry, found)
		}
	}
	maps.DeleteFunc(in.answered, func(old submission, _ bool) bool { return !present[old] })
	in.state, err = in.readState(ctx)
	return false, err
}

// locate finds an intent's bundle and notes, unless the device is past it.
func (in *Inbox) locate(file *statementFile, desired campaign.Desired) (found submission, notes *protocol.Notes) {
	found.content = file.content
	if file.artifact.SHA256 == "" || file.generation < desired.Generation {
		return found, nil
	}
	found.location = in.bundles.find(*file, desired)
	if notes = notesIn(filepath.Dir(file.path), file.artifact.SHA256); notes != nil {
		found.notes = *notes
	}
	return found, notes
}
