package state

import (
	"context"
	"sync"
)

// lockContext ends lockTimeout after someone first waits on it. Nearly every
// lock is free, and setting a timer would cost more than taking it.
type lockContext struct {
	context.Context
	start   sync.Once
	waiting context.Context
	cancel  context.CancelFunc
}

func (c *lockContext) started() context.Context {
	c.start.Do(func() { c.waiting, c.cancel = context.WithTimeout(c.Context, lockTimeout) })
	return c.waiting
}

func (c *lockContext) Done() <-chan struct{} { return c.started().Done() }
func (c *lockContext) Err() error            { return c.started().Err() }

func (c *lockContext) stop() {
	if c.cancel != nil {
		c.cancel()
	}
}
