package service

func (s *core) canWrite() bool { return true }
