package service

import (
	"net/http"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
)

// jobBatch is how many devices a long job changes in one commit, for which a stop may have to wait.
const jobBatch = 500

// stoppedMidway tells an operator what a long job has done before it failed.
// The server's own fault goes to the log, since it may name its files.
func (s *core) stoppedMidway(done string, err error) *reason.Reason {
	s.options.Logger.Warn("a job stopped midway: "+done, "error", err)
	cause := reason.Of(err)
	if fleet.StatusOf(cause.Code) >= http.StatusInternalServerError {
		cause.Text = "the server failed, and its log says why"
	}
	return reason.StoppedMidway.Because("%s; %s", cause.Text, done)
}
