package sheet

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
)

var deviceHeader = []string{
	"id", "condition", "version", "compatible", "last_contact", "online", "epoch", "labels", "note",
	"bundle_bytes_used", "bundle_period_seconds", "bundle_bytes_budget", "bundle_bytes_total",
}

func deviceRow(d fleet.Device) []string {
	return append([]string{
		string(d.ID), string(d.Condition), d.Version, d.Compatible, utc(d.SeenAt), strconv.FormatBool(d.Online), string(d.Epoch), labels(d.Labels), d.Note,
	}, dataCells(d.Data)...)
}

func dataCells(data *protocol.DataUse) []string {
	if data == nil {
		return make([]string, 4)
	}
	var budget string
	if data.BudgetBytes != nil {
		budget = fmt.Sprint(*data.BudgetBytes)
	}
	return []string{fmt.Sprint(data.UsedBytes), fmt.Sprint(data.PeriodSeconds), budget, fmt.Sprint(data.TotalBytes)}
}

// Devices is a list of devices.
var Devices = Table[fleet.Device]{deviceHeader, deviceRow}

// Members is a list of a campaign's devices.
var Members = Table[fleet.Member]{
	slices.Insert(slices.Clone(deviceHeader), 1, "wave", "progress"),
	func(m fleet.Member) []string {
		m.Device.Note = m.Note()
		return slices.Insert(deviceRow(m.Device), 1, strconv.Itoa(m.Wave), string(m.Progress))
	},
}

// History is the history. Its columns are named as in JSON.
var History = Table[fleet.Install]{
	[]string{
		"at", "device", "campaign", "from_version", "to_version", "sha256", "result", "reason", "signer", "started_by", "approved_by",
		"device_time", "first_at", "attempt", "by_hand", "labels", "effects", "rebuilt", "reused_slot", "released_by", "signer_verified",
	},
	func(i fleet.Install) []string {
		return []string{
			utc(i.At), string(i.Device), i.Campaign, i.FromVersion, i.ToVersion, string(i.SHA256), string(i.Result), i.Reason, i.Signer, i.StartedBy, i.ApprovedBy,
			utc(i.DeviceTime), utc(i.FirstAt), string(i.Attempt), strconv.FormatBool(i.ByHand), labels(i.Labels), Effects(i.Effects), strconv.FormatBool(i.Rebuilt),
			strconv.FormatBool(i.ReusedSlot), i.ReleasedBy, strconv.FormatBool(i.SignerVerified),
		}
	},
}

// Periods is what devices ran.
var Periods = Table[fleet.Period]{
	[]string{"device", "version", "sha256", "first_heard", "last_heard", "certain"},
	func(p fleet.Period) []string {
		return []string{string(p.Device), p.Version, string(p.SHA256), utc(p.FirstHeard), utc(p.LastHeard), strconv.FormatBool(p.Certain)}
	},
}

// Effects spells an install's effects in one cell.
func Effects(effects []fleet.EffectResult) string {
	var parts []string
	for _, effect := range effects {
		parts = append(parts, effect.Name+": "+effect.State)
	}
	return strings.Join(parts, ", ")
}

func labels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}

func utc(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
