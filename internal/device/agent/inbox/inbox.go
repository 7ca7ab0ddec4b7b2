// Package inbox submits the statements in a drop folder or on a USB stick, and
// finds the bundles that lie beside them. It changes nothing there.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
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
	retryInterval = 30 * time.Second
)

// Inbox reads a set of directories for a device.
type Inbox struct {
	Device *device.Device
	Dirs   []string

	// answered keeps a file that lies there for months from being logged at every
	// scan. It holds for as long as the device stays in the same position.
	answered map[submission]bool
	state    deviceState
	bundles  bundleFinder
	// lastReadError is the text of the last failure to read that was logged.
	lastReadError string
}

// submission is a statement with the location and the notes found for it.
type submission struct {
	content  digest.SHA256
	location string
	notes    protocol.Notes
}

// deviceState is what can turn a refused statement into an accepted one.
type deviceState struct {
	domain      statement.Domain
	mark        statement.Generation
	reconciling bool
	compatible  string
}

// Run scans whenever the directories change, until the context ends. Statements
// that lie there are looked at again now and then, since the device may move.
func (in *Inbox) Run(ctx context.Context) error {
	rescan := watch.NewSignal()
	if err := watch.Dirs(ctx, rescan, in.Dirs...); err != nil {
		return err
	}
	for {
		var retry <-chan time.Time
		if err := in.Scan(ctx); err != nil && ctx.Err() == nil {
			logline.Error("read the inbox", "error", err)
			retry = time.After(retryInterval)
		} else if len(in.answered) > 0 {
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-retry:
		case <-rescan:
			time.Sleep(debounceDelay)
		}
	}
}

// Scan submits every statement that has not had its answer yet.
func (in *Inbox) Scan(ctx context.Context) error {
	files, readErr := readDirs(in.Dirs)
	readErr = errors.Join(readErr, in.logReadError(ctx, readErr))
	if len(files) == 0 {
		in.answered, in.bundles = nil, bundleFinder{}
		return readErr
	}
	for {
		now, err := in.readState(ctx)
		if err != nil {
			return err
		}
		if in.answered == nil || now != in.state {
			in.state, in.answered = now, map[submission]bool{}
		}
		moved, err := in.submit(ctx, files)
		if err != nil || !moved {
			return errors.Join(readErr, err)
		}
	}
}

// logReadError saves why statements go unread, once for as long as the cause lasts.
func (in *Inbox) logReadError(ctx context.Context, cause error) error {
	if cause == nil {
		in.lastReadError = ""
	}
	if cause == nil || cause.Error() == in.lastReadError {
		return nil
	}
	entry := reason.Failure.Because("the inbox is not read in full: %v", cause).Entry(reason.Deferred)
	entry.Unauthenticated = true
	if err := in.Device.Store.Log(ctx, entry); err != nil {
		return err
	}
	in.lastReadError = cause.Error()
	return nil
}

func (in *Inbox) readState(ctx context.Context) (deviceState, error) {
	status, err := in.Device.Status(ctx)
	now := deviceState{domain: statement.Domain{Authority: status.Authority, Epoch: status.Epoch}, reconciling: status.Reconciling, compatible: status.Observed.Compatible}
	if status.Desired != nil {
		now.mark = status.Desired.Generation
	}
	return now, err
}

// submit goes through the files until one moves the device to another domain.
func (in *Inbox) submit(ctx context.Context, files []statementFile) (moved bool, err error) {
	// A handover comes first, since it voids whatever the old domain says.
	// Intents go from the highest down, so that no older one is ever desired.
	sort.SliceStable(files, func(i, j int) bool { // Package slices would add its sorting code to pawl once more for this type.
		a, b := files[i], files[j]
		return cmp.Or(cmp.Compare(a.priority(in.state.domain), b.priority(in.state.domain)), cmp.Compare(b.intent.Generation, a.intent.Generation)) < 0
	})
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
		found := submission{digest.Of(file.content), in.bundles.find(file, desired), *cmp.Or(file.notes, &protocol.Notes{})}
		if present[found] = true; in.answered[found] {
			continue
		}
		answer, err := in.Device.SubmitFromInbox(ctx, file.content, found.location, file.notes)
		if err != nil {
			return false, err
		}
		if answer.Decision == reason.Accepted {
			if file.kind == statement.KindHandover {
				return true, nil
			}
			in.answered = maps.Clone(present) // What comes after it may now get another answer.
		}
		in.answered[found] = answer.Code != reason.EffectRunning // That passes by itself.
	}
	maps.DeleteFunc(in.answered, func(old submission, _ bool) bool { return !present[old] })
	in.state, err = in.readState(ctx)
	return false, err
}
