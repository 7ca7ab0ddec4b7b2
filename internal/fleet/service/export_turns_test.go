package service

// WaitingWriters counts those that wait for their turn.
func (s *Service) WaitingWriters() int {
	s.turns.mu.Lock()
	defer s.turns.mu.Unlock()
	return len(s.turns.waiting)
}
