package inbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// restart forgets all that is not on the disk.
func (b *bench) restart() { b.Inbox = Inbox{Device: b.Device, Dirs: b.Dirs, Report: b.Report} }

func (b *bench) scan() { b.t.Helper(); rigtest.Must(b.t, b.Scan(b.t.Context())) }

// files has the time and content of each file in the state and in the inbox.
func (b *bench) files() map[string]string {
	files := map[string]string{}
	for _, dir := range []string{b.Device.Store.Dir(), b.Dirs[0]} {
		paths, _ := filepath.Glob(dir + "/*")
		for _, path := range paths {
			if found, usable := statFile(path); usable {
				files[path] = fmt.Sprint(found.modified, digest.Of(readRegular(path, smallfile.Document)))
			}
		}
	}
	return files
}

func (b *bench) wantNoWriteAtNextStart() {
	b.t.Helper()
	before := b.files()
	b.restart()
	b.scan()
	if !maps.Equal(before, b.files()) {
		b.t.Error("a second start has written to the state or the inbox")
	}
}

func (b *bench) logLength() int {
	log, err := b.Device.Store.ReadLog(b.t.Context())
	rigtest.Must(b.t, err)
	return int(log.Head)
}

func (b *bench) faults() []*reason.Reason {
	return Faults(config.Config{StateDir: b.Device.Store.Dir(), InboxDirs: b.Dirs})
}

func (b *bench) reportByItself() (path string) {
	options := uplink.Options{StateDir: b.Device.Store.Dir(), Device: b.Device, FS: durable.OS{}, Clock: b.Device.Clock, Random: rand.Reader}
	b.Report = func(ctx context.Context) (uplink.Unsent, error) { return uplink.ReadUnsent(ctx, options) }
	return filepath.Join(b.Dirs[0], protocol.ReportFileName("gw-1"))
}

func (b *bench) readReport(path string) protocol.ReportFile {
	b.t.Helper()
	file, err := protocol.ParseReportFile(readRegular(path, smallfile.Document))
	rigtest.Must(b.t, err)
	return file
}

func tombstoneAt(generation int, device statement.DeviceID) statement.Intent {
	intent := tombstone(statement.Scope{Devices: []statement.DeviceID{device}})
	intent.Generation = statement.Generation(generation)
	return intent
}

func TestOldStatementsOfEveryKindAreLoggedOnceAndBriefly(t *testing.T) {
	b := newBench(t)
	key := strings.Repeat("a", 64)
	for i := 1; i <= 1001; i++ {
		b.sign(fmt.Sprint(i, ".jws"), tombstoneAt(i, "gw-1"))
	}
	for i := range 20 {
		b.put(fmt.Sprint("junk", i, ".jws"), fmt.Sprint(i))
		b.sign(fmt.Sprint("grant", i, ".jws"), statement.Grant{Domain: domain, Device: "gw-1", Generation: statement.Generation(i + 1), Digest: digest.Of(nil), Grant: statement.Approve})
		b.sign(fmt.Sprint("verdict", i, ".jws"), statement.Resolution{Domain: domain, Device: "gw-1", Verdict: statement.Done, By: "support", Reason: "seen", Ledger: "old", Key: key, Dispatch: new(i + 1)})
		b.sign(fmt.Sprint("redo", i, ".jws"), statement.Redo{Domain: domain, Device: "gw-1", By: "support", Reason: "new valve", Ledger: "old", Key: key, Dispatch: i + 1})
		b.sign(fmt.Sprint("assume", i, ".jws"), statement.Assumptions{Domain: domain, Device: "gw-1", Ledger: "old", Revision: i + 1})
	}
	before := b.logLength()
	b.scan()
	b.wantMark(1001)
	b.wantLogged(reason.InboxPassedOver)
	if added := b.logLength() - before; added > maxEntriesAtOnce+2 {
		t.Errorf("the log has %d more entries", added)
	}
	b.wantNoWriteAtNextStart()

	before = b.logLength()
	b.sign("next.jws", tombstoneAt(1002, "gw-1"))
	b.scan()
	b.wantMark(1002)
	if added := b.logLength() - before; added != 1 {
		t.Errorf("a new intent has added %d entries", added)
	}
}

func TestAConflictIsLoggedOnce(t *testing.T) {
	b := newBench(t)
	b.sign("one.jws", tombstone(statement.Scope{All: true}))
	b.sign("other.jws", tombstoneAt(43, "gw-1"))
	b.scan()
	b.wantNoWriteAtNextStart()
	b.wantLogged(reason.GenerationConflict)
}

func TestStatementsForOtherDevicesArePassedOver(t *testing.T) {
	b := newBench(t)
	for i := range 50 {
		id := statement.DeviceID(fmt.Sprint("other-", i))
		b.sign(string(id)+".jws", tombstoneAt(99, id))
		b.put(protocol.StatementFile(id, ""), "If this were opened, it would be logged as malformed.")
	}
	before := b.logLength()
	b.scan()
	b.wantLogged(reason.OutOfScope)
	b.sign(protocol.StatementFile("gw-1", ""), tombstoneAt(7, "gw-1"))
	b.scan()
	b.wantMark(7)
	if added := b.logLength() - before; added != 2 {
		t.Errorf("the log has %d more entries", added)
	}
}

func TestInboxOverTheLimitReadsTheNewestAndSaysSo(t *testing.T) {
	b := newBench(t)
	old := filepath.Join(b.Dirs[0], "old")
	b.put("old", "x")
	rigtest.Must(t, os.Chtimes(old, time.Time{}, time.Unix(1e9, 0)))
	for i := range maxStatements {
		rigtest.Must(t, os.Link(old, fmt.Sprint(old, i, ".jws")))
	}
	b.sign("z.jws", tombstoneAt(7, "gw-1"))
	b.scan()
	b.wantMark(7)
	b.restart()
	b.scan()
	b.wantLogged(reason.InboxFault)
	if faults := b.faults(); len(faults) != 1 || !strings.Contains(faults[0].Text, "10001 statements") {
		t.Errorf("the faults are %v", faults)
	}
	rigtest.Must(t, os.Rename(b.Dirs[0], filepath.Join(t.TempDir(), "pulled")))
	if b.scan(); len(b.faults()) > 0 {
		t.Errorf("the faults are still %v", b.faults())
	}
}

func TestATickFindsWhatNoEventToldOf(t *testing.T) {
	b := newBench(t)
	ctx, stop := context.WithCancel(t.Context())
	ticks := make(chan time.Time)
	var running sync.WaitGroup
	running.Go(func() { b.scanAtEach(ctx, nil, ticks) })
	ticks <- time.Time{}
	b.sign("stop.jws", tombstoneAt(7, "gw-1"))
	ticks <- time.Time{}
	ticks <- time.Time{} // It is taken when the scan before has ended.
	stop()
	running.Wait()
	b.wantMark(7)
}

func TestTheReportIsWrittenOnlyWhenItChanges(t *testing.T) {
	b := newBench(t)
	path := b.reportByItself()
	b.scan()
	b.wantNoWriteAtNextStart()

	b.sign("stop.jws", tombstoneAt(7, "gw-1"))
	b.put(protocol.StampFile, protocol.StampPrefix+"today\r\n")
	b.scan()
	file := b.readReport(path)
	if report := file.Report; report.Status.Desired.Generation != 7 || len(report.Log.Entries) != b.logLength() || file.Stamp != protocol.StampPrefix+"today" {
		t.Errorf("the report is %+v", file)
	}

	// A report is no statement under any name, and a damaged one is made again.
	rigtest.Must(t, os.Rename(path, filepath.Join(b.Dirs[0], "report.jws")))
	b.put(filepath.Base(path), protocol.ReportPrefix)
	b.scan()
	if again := b.readReport(path); again.Report.Log.Head != file.Report.Log.Head {
		t.Errorf("the log has grown to %+v", again.Report.Log)
	}
	b.wantNoWriteAtNextStart()
}

func TestLinksOnAStickNeitherLeakNorOverwriteTheSecret(t *testing.T) {
	b := newBench(t)
	path, credential := b.reportByItself(), filepath.Join(b.Device.Store.Dir(), config.DefaultCredentialFile)
	_, err := b.Report(t.Context())
	rigtest.Must(t, err)
	secret := readRegular(credential, smallfile.Value)
	for _, name := range []string{protocol.StampFile, filepath.Base(path), "." + filepath.Base(path) + ".new"} {
		rigtest.Must(t, os.Symlink(credential, filepath.Join(b.Dirs[0], name)))
	}
	b.scan()
	if stamp := b.readReport(path).Stamp; stamp != "" || !bytes.Equal(readRegular(credential, smallfile.Value), secret) {
		t.Errorf("the report has the stamp %q, or the credential has changed", stamp)
	}
}

func TestAReportThatCannotBeWrittenIsAFaultUntilItCan(t *testing.T) {
	b := newBench(t)
	path := b.reportByItself()
	rigtest.Must(t, os.Mkdir(path, 0o700))
	b.sign("stop.jws", tombstoneAt(7, "gw-1"))
	b.scan()
	b.scan()
	b.wantMark(7)
	b.wantLogged(reason.InboxFault)
	rigtest.Must(t, os.Remove(path))
	b.forgetSetbacks()
	if b.scan(); len(b.faults()) > 0 || b.readReport(path).Report.Status.Device != "gw-1" {
		t.Errorf("the faults are %v", b.faults())
	}
}

func TestAllWhoFindNoCredentialEndWithTheSame(t *testing.T) {
	b := newBench(t)
	b.reportByItself()
	var (
		all     sync.WaitGroup
		secrets [8]string
	)
	for i := range secrets {
		all.Go(func() {
			unsent, err := b.Report(t.Context())
			if secrets[i] = unsent.Credential.Secret; err != nil {
				t.Error(err)
			}
		})
	}
	if all.Wait(); len(slices.Compact(secrets[:])) != 1 {
		t.Errorf("the secrets are %q", secrets)
	}
}
