package service

import (
	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
)

// This file converts between the stored types and those of the API. Where the two have the same
// fields today, a plain conversion serves, and stops compiling as soon as either changes.

func convertAll[From, To any](from []From, convert func(From) To) (to []To) {
	for _, each := range from {
		to = append(to, convert(each))
	}
	return to
}

func storedSpec(s fleet.Spec) rollout.Spec {
	return rollout.Spec{
		Name: s.Name, Bundle: string(s.Bundle), Selector: s.Selector, Closed: s.Closed, Among: s.Among,
		Waves: s.Waves, MaxFailurePercent: s.MaxFailurePercent, QuorumPercent: s.QuorumPercent, SoakSeconds: s.SoakSeconds, SilenceSeconds: s.SilenceSeconds,
		Canaries: s.Canaries, ManualAdvance: s.ManualAdvance, MaxInFlight: s.MaxInFlight, AllowDowngrade: s.AllowDowngrade, CountWritten: s.CountWritten,
		Attempts: s.Attempts, Approval: s.Approval, NotBefore: s.NotBefore, NotAfter: s.NotAfter, Transition: s.Transition, FromVersions: s.FromVersions,
		Via: convertAll(s.Via, func(stone fleet.Stone) rollout.Stone {
			return rollout.Stone{Bundle: string(stone.Bundle), FromVersions: stone.FromVersions}
		}),
	}
}

func apiSpec(s rollout.Spec) fleet.Spec {
	return fleet.Spec{
		Name: s.Name, Bundle: digest.SHA256(s.Bundle), Selector: rollout.ShownSelector(s.Selector), Closed: s.Closed, Among: s.Among,
		Waves: s.Waves, MaxFailurePercent: s.MaxFailurePercent, QuorumPercent: s.QuorumPercent, SoakSeconds: s.SoakSeconds, SilenceSeconds: s.SilenceSeconds,
		Canaries: s.Canaries, ManualAdvance: s.ManualAdvance, MaxInFlight: s.MaxInFlight, AllowDowngrade: s.AllowDowngrade, CountWritten: s.CountWritten,
		Attempts: s.Attempts, Approval: s.Approval, NotBefore: s.NotBefore, NotAfter: s.NotAfter, Transition: s.Transition, FromVersions: s.FromVersions,
		Via: convertAll(s.Via, func(stone rollout.Stone) fleet.Stone {
			return fleet.Stone{Bundle: digest.SHA256(stone.Bundle), FromVersions: stone.FromVersions}
		}),
	}
}

func apiFreeze(freeze *rollout.Freeze) *fleet.Freeze {
	if freeze == nil {
		return nil
	}
	return new(fleet.Freeze(*freeze))
}

func apiAuditEntry(entry store.AuditEntry) fleet.AuditEntry { return fleet.AuditEntry(entry) }

func apiQueueItem(i store.QueueItem) fleet.QueueItem {
	i.Reason = i.Redacted()
	return fleet.QueueItem{Device: i.Device, OpenQuestion: fleet.OpenQuestion(i.QueueItem), Since: i.Since}
}

func apiToken(t store.Token) fleet.Token {
	return fleet.Token{
		Name: t.Name, Role: fleet.Role(t.Role), Selector: t.Selector, Labels: t.Labels, MaxUses: t.MaxUses, Past: t.Past, Uses: t.Uses,
		CreatedBy: t.CreatedBy, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt, RevokedAt: t.RevokedAt,
	}
}

func apiVersionCount(count store.Count[string]) fleet.VersionCount {
	return fleet.VersionCount{Version: count.Name, Devices: count.Devices}
}

func apiHolding(count store.Count[rollout.Evidence]) fleet.Holding {
	return fleet.Holding{Evidence: fleet.Evidence(count.Name), Devices: count.Devices}
}
