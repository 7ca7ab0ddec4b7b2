package rollout_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// walk gives a value one entry in each list and map, and visits every text, list and map in it.
func walk(value reflect.Value, path string, visit func(string, reflect.Value)) {
	switch value.Kind() { //nolint:exhaustive // The others have no length.
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		walk(value.Elem(), path, visit)
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				walk(inner, path+"."+field.Name, visit)
			}
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		walk(value.Index(0), path+"[]", visit)
		visit(path, value)
	case reflect.Map:
		value.Set(reflect.ValueOf(map[string]string{"key": "value"}))
		visit(path, value)
	case reflect.String:
		value.SetString("gw-1")
		visit(path, value)
	}
}

// fullReport has every field, and one of them as grow leaves it.
func fullReport(path string, grow func(reflect.Value)) (report protocol.Report, paths []string) {
	walk(reflect.ValueOf(&report).Elem(), "", func(at string, value reflect.Value) {
		if paths = append(paths, at); at == path {
			grow(value)
		}
	})
	report.Log.Head, report.Log.Entries[0].Sequence = 1, 1
	return report, paths
}

func huge(value reflect.Value) {
	const entries = 1000
	switch value.Kind() { //nolint:exhaustive // walk visits no others.
	case reflect.Slice:
		for range entries {
			value.Set(reflect.Append(value, value.Index(0)))
		}
	case reflect.Map:
		for i := range entries {
			value.SetMapIndex(reflect.ValueOf(fmt.Sprint("key", i)), reflect.ValueOf("value"))
		}
	case reflect.String:
		value.SetString(strings.Repeat("x ", 10_000) + "x")
	}
}

func encoded(t *testing.T, value any) string {
	t.Helper()
	return string(fleettest.Get(json.Marshal(value, json.Deterministic(true)))(t))
}

func take(report protocol.Report) (*rollout.Device, rollout.ReportResult) {
	d := rollout.NewDevice(report.Status.Device)
	return d, new(rollout.FleetState).ApplyReport(d, "state", report, "nonce", noon)
}

// A field that is added to the report fails here until it is clipped or refused.
func TestEveryFieldOfAReportIsClippedOrRefused(t *testing.T) {
	// Pawl makes these itself, so no real device has a long one.
	ids := []string{
		".Status.Device", ".Status.Authority", ".Status.Epoch", ".Status.Nonce", ".Status.Campaign.ID", ".Status.Ledger.Revision.ID", ".Status.Ledger.Nonce", ".Log.ID",
		".Status.Desired.StoppedDownload", ".Status.Attempts[].ID", ".Status.Ledger.Attention[].Key", ".Ledger.Finished[].Key", ".Ledger.Finished[].Name",
	}
	usual, paths := fullReport("", nil)
	rigtest.Must(t, rollout.CheckReport("gw-1", &usual))
	d, result := take(usual)
	most := len(encoded(t, d)+encoded(t, result)) + reason.MaxOutputBytes + 100
	for _, path := range paths {
		isText := false
		report, _ := fullReport(path, func(value reflect.Value) {
			huge(value)
			isText = value.Kind() == reflect.String
		})
		if err := rollout.CheckReport("gw-1", &report); err != nil {
			if isText && !slices.Contains(ids, path) {
				t.Errorf("a long %s locks the device out: %v", path, err)
			}
			continue
		}
		sent := encoded(t, report)
		d, result := take(report)
		if kept := len(encoded(t, d) + encoded(t, result)); kept > most {
			t.Errorf("a long %s is kept with %d bytes", path, kept)
		}
		if encoded(t, report) != sent {
			t.Errorf("clipping %s changed the caller's report", path)
		}
	}
}

func TestManyLongReasonsShareOneLimit(t *testing.T) {
	report, _ := fullReport("", nil)
	long := strings.Repeat("x ", reason.MaxTextBytes/2)
	report.Status.Attempts = slices.Repeat([]protocol.Attempt{{ID: "a", Reason: reason.Reason{Text: long, Next: long}}}, rollout.MaxReportedAttempts)
	report.Status.Ledger.Attention = slices.Repeat([]protocol.Effect{{Key: "k", Reason: reason.Reason{Text: long, Next: long}}}, protocol.MaxAttention)
	rigtest.Must(t, rollout.CheckReport("gw-1", &report))
	d, result := take(report)
	if kept := strings.Count(encoded(t, d), "x ") * len("x "); kept > rollout.MaxReportProseBytes || d.LastAttempt().Text != long || result.Clipped == nil {
		t.Errorf("%d bytes of reasons are kept, %d of the last attempt's, and the fleet says %v", kept, len(d.LastAttempt().Text), result.Clipped)
	}
	for i := range report.Status.Attempts {
		report.Status.Attempts[i].Version = long
	}
	if err := rollout.CheckReport("gw-1", &report); !reason.Is(err, reason.BadRequest) {
		t.Errorf("names that no device can have: %v", err)
	}
}

func TestClippedVersionsStayApartAndOutOfStatements(t *testing.T) {
	keptOf := func(version string) string {
		d, _ := take(protocol.Report{Status: protocol.Status{Observed: protocol.Observed{Version: version}}})
		return d.Status().Observed.Version
	}
	long := "2.0-" + strings.Repeat("é", 1000)
	one, other := keptOf(long+"1"), keptOf(long+"2")
	if one == other || keptOf(one) != one || statement.IsLabel(one) || !strings.HasPrefix(one, "2.0-é") {
		t.Errorf("they are kept as %q and %q", one, other)
	}
	if version := strings.Repeat("v", 300); keptOf(version) != version {
		t.Errorf("a version of 300 bytes is kept as %q", keptOf(version))
	}
}

func TestASelectorHasLimitsAndAStoredOneStillOpens(t *testing.T) {
	ids := "id=" + strings.Repeat(strings.Repeat("a", 128)+"|", 999) + "b"
	for text, want := range map[string]reason.Code{
		ids: fleettest.Accepted,
		"site=" + strings.Repeat("x", rollout.MaxValueBytes):   fleettest.Accepted,
		"site=" + strings.Repeat("x", rollout.MaxValueBytes+1): reason.BadRequest,
		ids + "," + ids: reason.TooLarge,
	} {
		if got := fleettest.Refusal(rollout.ParseSelector(text)); got != want {
			t.Errorf("a selector of %d bytes: got %s, want %s", len(text), got, want)
		}
	}
	stored := "site!=" + strings.Repeat("x", 2*rollout.MaxSelectorBytes)
	state := rollout.FleetState{Campaigns: []*rollout.Campaign{{ID: 1, Spec: rollout.Spec{Selector: stored}}}}
	rigtest.Must(t, state.ParseSelectors(new(rollout.FleetState)))
	shown := rollout.ShownSelector(stored)
	if _, err := rollout.ParseSelector(shown); err == nil || len(shown) > 1000 || rollout.ShownSelector(ids) != ids {
		t.Errorf("it is shown with %d bytes, which read as a selector: %t", len(shown), err == nil)
	}
}
