package host

import (
	"context"
	"time"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

// QueryTimeout bounds a question to RAUC that a command can do without.
const QueryTimeout = 5 * time.Second

// tryQuery asks RAUC one thing, and returns the zero value if it does not answer.
func tryQuery[Answer any](ctx context.Context, connect rauc.Connect, query func(rauc.Installer, context.Context) (Answer, error)) Answer {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	client := connect(nil)
	defer client.Close()
	answer, _ := query(client, ctx)
	return answer
}

// QuerySlotPaths asks RAUC for the devices of its slots. There are none if it does not answer.
func (h *Host) QuerySlotPaths(ctx context.Context) []string {
	return SlotPaths(tryQuery(ctx, h.Connect, rauc.Installer.Slots))
}

// QueryProgress asks RAUC how far its install has come. That is zero if it does not answer.
func (h *Host) QueryProgress(ctx context.Context) rauc.Progress {
	return tryQuery(ctx, h.Connect, rauc.Installer.Progress)
}

// SlotPaths lists the devices of the slots.
func SlotPaths(slots slot.Snapshot) []string {
	var paths []string
	for _, member := range slots.Slots {
		paths = append(paths, member.Device)
	}
	return paths
}
