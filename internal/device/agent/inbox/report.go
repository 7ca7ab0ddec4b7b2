package inbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Reporter gathers what the device has to say to its fleet.
type Reporter func(context.Context) (uplink.Unsent, error)

// reportCopy is the report in one directory, as the inbox last left it.
type reportCopy struct {
	// says stands for its content.
	says digest.SHA256
	file file
	// err is why it could not be written. That is tried again on the timer, since each try is an event.
	err error
}

// writeReports brings the report up to date in each directory that is there and can be written to.
func (in *Inbox) writeReports(ctx context.Context) (faults []error) {
	var unsent *uplink.Unsent
	for i, dir := range in.Dirs {
		last := &in.reports[i]
		if in.Report == nil || syscall.Access(dir+"/.", unix.W_OK) != nil {
			*last = reportCopy{}
			continue
		}
		if unsent == nil {
			read, err := in.Report(ctx)
			if err != nil {
				return append(faults, reason.InboxFault.Because("no report is written to the inbox: %v", err).Then("%s", reason.Of(err).Next))
			}
			unsent = &read
		}
		path, stamp := filepath.Join(dir, protocol.ReportFileName(unsent.Credential.Device)), StampIn(dir)
		says := digest.Of([]byte(unsent.State + stamp + unsent.Credential.Secret + unsent.Token))
		if found, _ := statFile(path); unsent.State == "" || says != last.says || found != last.file {
			*last = reportCopy{says: says, err: in.writeReport(path, *unsent, stamp)}
			last.file, _ = statFile(path)
		}
		if last.err != nil {
			faults = append(faults, reason.InboxFault.Because("the report is not written to %s: %v", dir, cmp.Or(errors.Unwrap(last.err), last.err)))
		}
	}
	return faults
}

// writeReport leaves a report alone that differs only in its time, as after a start of the agent.
func (in *Inbox) writeReport(path string, unsent uplink.Unsent, stamp string) error {
	var old struct {
		Signed struct {
			Made time.Time `json:"made"`
		} `json:"pawl_report"`
	}
	if content := readRegular(path, protocol.MaxBodyBytes); json.Unmarshal(content, &old) == nil {
		if same, err := unsent.Sign(old.Signed.Made, stamp); err == nil && bytes.Equal(same, content) {
			return nil
		}
	}
	now, err := in.Device.Clock.Now()
	if err != nil {
		return err
	}
	content, err := unsent.Sign(now.Wall, stamp)
	if err != nil {
		return err
	}
	return SaveReport(path, content)
}

// SaveReport makes a report appear whole and synced, or not at all.
func SaveReport(path string, content []byte) error { return replaceFile(path, content, 0o644) }

// StampIn returns the fleet's stamp in a directory, or "". A report repeats
// it, so any other content is left out: the file may be a link to a secret.
func StampIn(dir string) string {
	stamp := strings.TrimSpace(string(readRegular(filepath.Join(dir, protocol.StampFile), protocol.MaxStampBytes)))
	if !strings.HasPrefix(stamp, protocol.StampPrefix) {
		return ""
	}
	return stamp
}

// readRegular is nil for a file that is missing, special, too long or unreadable.
func readRegular(path string, limit smallfile.Limit) []byte {
	if _, usable := statFile(path); !usable {
		return nil
	}
	content, err := smallfile.Read(path, limit)
	if err != nil {
		return nil
	}
	return content
}

// replaceFile follows no link that a stick may have under either name.
func replaceFile(path string, content []byte, mode os.FileMode) error {
	dir := filepath.Dir(path)
	hidden := filepath.Join(dir, "."+filepath.Base(path)+".new")
	_ = os.Remove(hidden) // What stays in the way fails the next step.
	partial, err := os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = partial.Write(content)
	if err = cmp.Or(err, partial.Sync(), partial.Close()); err == nil {
		err = os.Rename(hidden, path)
	}
	if err != nil {
		_ = os.Remove(hidden) // The first error says more.
		return err
	}
	return durable.OS{}.SyncDir(dir)
}
