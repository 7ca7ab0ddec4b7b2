package release_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"pawl/test/rig/rigtest"
)

// recordDevices replaces testdata/devices. It runs only the release's programs.
// Its scenarios have two more commands:
//
//	failing-service   serve at $PAWL_PORT a target that fails from its first dispatch on
//	record NAME       keep the state, the statements and any bundle/effects.toml as they are now
func recordDevices(t *testing.T) {
	release := released(t)
	rigtest.Require(t)
	rigtest.Must(t, os.RemoveAll(devicesDir))
	if !t.Run("recorder", func(t *testing.T) {
		playScenarios(t, "testdata/recorder/*.txtar", map[string]programs{"release": release}, map[string]step{
			"record": {1, (*bench).keepState}, "failing-service": {0, (*bench).serveFailures},
		})
	}) {
		t.FailNow()
	}
	awaitNextSecond(t)
	for name := range recordedDevices {
		askDevice(t, release, name).write(t, deviceAnswers(name), "What the release's pawl answers on a copy of this directory.")
	}
}

func (b *bench) keepState(args []string) {
	if _, listed := recordedDevices[args[0]]; !listed {
		b.ts.Fatalf("add %s to recordedDevices", args[0])
	}
	work := os.DirFS(b.ts.Getenv("WORK"))
	for _, name := range glob(b.t, work, recordCopies) {
		writeFile(b.t, filepath.Join(devicesDir, args[0], name), withoutPadding([]byte(b.ts.ReadFile(name))))
	}
	for _, name := range glob(b.t, work, "*.jws", "bundle/effects.toml") {
		writeFile(b.t, filepath.Join(devicesDir, args[0], name), []byte(b.ts.ReadFile(name)))
	}
}

func (b *bench) serveFailures([]string) {
	var dispatched atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			dispatched.Store(true)
		}
		if dispatched.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		http.NotFound(w, r)
	}))
	b.ts.Defer(service.Close)
	b.ts.Setenv("PAWL_PORT", portOf(service))
}

// withoutPadding cuts a record's copy off after the payload, whose length its header gives.
func withoutPadding(content []byte) []byte {
	var sequence, length int
	if _, err := fmt.Sscanf(string(content), "pawl 1 %x %x", &sequence, &length); err != nil {
		return content
	}
	return content[:bytes.IndexByte(content, '\n')+1+length]
}
