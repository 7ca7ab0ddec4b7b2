package clock

import (
	"context"
	"time"
)

// Clock is a source of instants: the kernel's (package sysclock) or a test's.
type Clock interface {
	Now() (Instant, error)
	// Sleep waits for d to pass, or returns the context's error.
	Sleep(ctx context.Context, d time.Duration) error
}
