package service_test

import (
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

func TestTheFleetBoundsAndBlanksWhatAnAgentSends(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	p.Note(reason.Noted, reason.HealthFailed.Because("health_command: exit status 1: password: hunter2"))
	p.SendsOutput, p.Log.Entries[len(p.Log.Entries)-1].Output = true, strings.Repeat("noise\n", 100_000)+"\x1b[2Jtoken=hunter2"
	p.Sync()

	log := get(f.Devices.Log(t.Context(), admin, "gw-1", fleet.Paging{}))(t)
	newest := log.Items[0]
	same(t, "the reason", newest.Text, "health_command: exit status 1: password: …")
	same(t, "the output's size", len(newest.Output), reason.MaxOutputBytes)
	same(t, "the output's end", reason.LastLine(newest.Output), "token=…")
	same(t, "the note", log.Note, "")
}

func TestADevicesLogIsPagedWithoutTheFleetsOwnEvents(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	for _, text := range []string{"first", "second", "third"} {
		p.Note(reason.Noted, reason.Failure.Because("%s", text))
		p.Sync()
		get(f.Devices.Label(t.Context(), admin, "gw-1", fleet.LabelChange{Set: map[string]string{"after": text}}))(t)
	}
	var texts []string
	for paging, more := (fleet.Paging{Limit: 2}), true; more; more = paging.After != "" {
		log := get(f.Devices.Log(t.Context(), admin, "gw-1", paging))(t)
		for _, event := range log.Items {
			texts = append(texts, event.Text)
		}
		paging.After = log.Next
	}
	same(t, "the log", texts, []string{"third", "second", "first"})
}
