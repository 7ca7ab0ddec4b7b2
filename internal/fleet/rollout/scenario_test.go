package rollout_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

var update = flag.Bool("update", false, "rewrite the answers in the scenarios")

const (
	tick = 10 * time.Second
	// answerMark begins a line that the fleet has answered.
	answerMark = "    "
)

// world is the real service on a store in memory, with SIMULATED devices.
type world struct {
	*fleettest.Fleet
	t          *testing.T
	db, backup *memstore.Store
	devices    map[string]*fleettest.Puppet
	clients    map[string]*client
	// bundles names each by its version, and its board if that is not the usual one.
	bundles map[digest.SHA256]string
	preview string
	answers []string
}

// Each file in testdata is a list of stories. A story begins with a line "== title" and a new fleet. Each other line is
// a step, with the answers indented below it. operator_test.go has the operator's steps, and device_test.go the devices'.
func TestScenarios(t *testing.T) {
	for _, path := range fleettest.Get(filepath.Glob("testdata/*.txt"))(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			want := string(fleettest.Get(os.ReadFile(path))(t))
			got := play(t, want)
			if *update {
				rigtest.Must(t, os.WriteFile(path, []byte(got), 0o644))
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func play(t *testing.T, script string) string {
	var (
		played strings.Builder
		w      *world
	)
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, answerMark) {
			continue
		}
		played.WriteString(line)
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case words[0] == "==":
			w = newWorld(t)
		default:
			w.answers = nil
			w.step(words)
			for _, answer := range w.answers {
				played.WriteString(answerMark + answer + "\n")
			}
		}
	}
	return played.String()
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, db: new(memstore.Store), devices: map[string]*fleettest.Puppet{}, clients: map[string]*client{}, bundles: map[digest.SHA256]string{}}
	w.Fleet = fleettest.Synchronous(t, w.db, 1)
	w.Options.Service.Tick, w.Options.Service.OutageAfter = tick, 0
	w.Options.Service.Hawkbit = service.HawkbitOptions{Poll: time.Second, VersionAttribute: "version", CompatibleAttribute: "compatible"}
	w.Restart(w.db)
	return w
}

func (w *world) step(words []string) {
	switch verb, args := words[0], words[1:]; verb {
	case "device":
		w.enrol(args[0], settingsOf(args[1:]))
	case "hawkbit":
		w.addClient(args[0], settingsOf(args[1:]))
	case "enrols":
		w.accepted(nil, w.NewPuppet(statement.DeviceID(args[0]), nil).Enrol(w.EnrolmentToken))
	case "wait":
		for range fleettest.Get(time.ParseDuration(args[0]))(w.t) / tick {
			w.Skip(tick)
			rigtest.Must(w.t, w.Tick(w.t.Context()))
		}
	case "outage":
		w.Skip(fleettest.Get(time.ParseDuration(args[0]))(w.t))
	case "backup":
		w.backup = new(memstore.Store)
		w.backup.ReplaceWith(w.db)
	case "restore", "restore-unannounced":
		if w.db.ReplaceWith(w.backup); verb == "restore" {
			rigtest.Must(w.t, w.db.Write(w.t.Context(), store.MarkAsBackup(w.Options.Service.Now())))
		}
		w.Restart(w.db)
	default:
		if ids, isDevices := strings.CutSuffix(verb, ":"); isDevices {
			w.act(strings.Split(ids, ","), args)
		} else if ids, isClients := strings.CutSuffix(verb, ">"); isClients {
			for id := range strings.SplitSeq(ids, ",") {
				w.drive(w.clients[id], args)
			}
		} else {
			w.operate(verb, args)
		}
	}
	w.Skip(time.Millisecond)
}

// actionID depends on the time and on the device.
var actionID = regexp.MustCompile(`action \d{6,}`)

func (w *world) say(format string, args ...any) {
	w.answers = append(w.answers, actionID.ReplaceAllString(fmt.Sprintf(format, args...), "action N"))
}

// accepted notes a refusal.
func (w *world) accepted(_ any, err error) bool {
	if err != nil {
		why := reason.Of(err)
		w.say("refused, exit %d: %s", why.Code.Exit(), why.Text)
	}
	return err == nil
}

// settingsOf reads words such as soak=60s.
func settingsOf(words []string) map[string]string {
	settings := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		settings[key] = value
	}
	return settings
}
