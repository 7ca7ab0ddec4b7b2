package sim

import "context"

type server struct{}
type link struct{}

func (b *board) startUplink(*process) *link { return nil }
func (*link) changed()                      {}
func (*link) flush(context.Context)         {}
