package hook

import (
	"context"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/runner"
	"pawl/internal/wire/reason"
)

// queryHeading parts a query's output from that of the command which it asks about.
const queryHeading = "\n[query]\n"

// printed is what the commands of one effect last printed.
type printed struct{ command, query string }

// callTarget makes one call for the effect under way, and remembers its output in case the effect fails.
func (s *session) callTarget(ctx context.Context, call runner.Call) effect.Answer {
	answer := s.Targets.Call(ctx, call)
	switch {
	case answer.Output == "":
	case call.Purpose == runner.Query:
		s.printed.query = answer.Output
	default:
		s.printed.command = answer.Output
	}
	return answer
}

// output leaves most of the room to the command, since the query that follows it seldom knows the cause.
func (p printed) output() string {
	if p.command == "" || p.query == "" {
		return p.command + p.query
	}
	query := queryHeading + reason.Tail(p.query, reason.MaxOutputBytes/4)
	return reason.Tail(p.command, reason.MaxOutputBytes-len(query)) + query
}
