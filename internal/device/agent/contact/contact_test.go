package contact_test

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/device/agent/contact"
	"pawl/internal/device/agent/uplink"
	"pawl/test/rig/rigtest"
)

// counter is a link whose last contact is the number of its check-ins.
type counter struct{ checkIns atomic.Int64 }

func (c *counter) Contact() uplink.Contact {
	return uplink.Contact{Last: time.Unix(c.checkIns.Load(), 0)}
}

func (c *counter) CheckInNow(context.Context) uplink.Contact {
	c.checkIns.Add(1)
	return c.Contact()
}

func TestARunningAgentAnswersWithoutWriting(t *testing.T) {
	dir := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- contact.Serve(ctx, dir, new(counter)) }()
	rigtest.Eventually(t, "an answer", func() bool {
		_, err := contact.CheckIn(ctx, dir+"/.")
		return err == nil
	})
	if last := contact.Read(ctx, dir).Last.Unix(); last != 1 {
		t.Errorf("the last contact is %d", last)
	}
	if _, err := contact.CheckIn(ctx, t.TempDir()); !errors.Is(err, contact.ErrNoAgent) {
		t.Errorf("another state directory gave: %v", err)
	}
	stop()
	rigtest.Must(t, <-ended)
	if written, _ := os.ReadDir(dir); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}

func TestALinkThatComesAndGoesDoesNotWearTheFlash(t *testing.T) {
	note := contact.Note{StateDir: t.TempDir()}
	for change := range int64(1000) {
		note.Save(uplink.Contact{Last: time.Unix(change+1, 0)})
	}
	if writes := contact.Read(t.Context(), note.StateDir).Last.Unix(); writes < 2 || writes > 20 {
		t.Errorf("the note was written %d times", writes)
	}
}
