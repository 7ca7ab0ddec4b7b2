package runner

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/platform/httpclient"
)

// readReply notes what a response says, and what it shows of who gave it.
func (c Call) readReply(response *http.Response, secrets []string) effect.Reply {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // A bad one is as good as none.
	reply := effect.Reply{Status: response.StatusCode, Cached: c.Purpose == Query && isCached(response.Header), Answer: effect.Answer{
		Outcome: c.outcome(response.StatusCode), Detail: fmt.Sprintf("status %d", response.StatusCode),
		Form:       fmt.Sprintf("%d %.64s", response.StatusCode, cmp.Or(redact(mediaType, secrets), "untyped")),
		RetryAfter: httpclient.RetryAfter(response.Header, time.Now()),
	}}
	if reply.Outcome == effect.OutcomeDone {
		// The status is the answer; a body that breaks off only shortens the receipt.
		body, _ := io.ReadAll(io.LimitReader(response.Body, keptOutputBytes))
		reply.Receipt = receipt(redact(string(body), secrets))
		reply.Page = isPage(mediaType, reply.Receipt)
		reply.SignIn = reply.Page && passwordField.Match(body)
	}
	return reply
}

func (c Call) outcome(status int) effect.Outcome {
	dispatch := c.Purpose == Dispatch
	switch {
	case status == http.StatusOK, dispatch && status/100 == 2:
		return effect.OutcomeDone
	case !dispatch && status == http.StatusNotFound, slices.Contains(c.Absent, status):
		return effect.OutcomeAbsent
	case dispatch && status == http.StatusUnprocessableEntity:
		return effect.OutcomeConflict
	}
	return effect.OutcomeUnknown
}

var (
	passwordField = regexp.MustCompile(`(?i)<input\b[^>]*\btype\s*=\s*["']?password`)
	cacheHit      = regexp.MustCompile(`(?i)^(stale|updating)$|(\b|_)hit(\b|_)`)
)

// isPage looks at the body too, since many frameworks call any text HTML.
func isPage(mediaType, body string) bool {
	body = strings.TrimPrefix(body, "\uFEFF")
	calledHTML := strings.Contains(mediaType, "html") || strings.HasPrefix(http.DetectContentType([]byte(body)), "text/html")
	return calledHTML && strings.HasPrefix(body, "<")
}

// isCached reads Age (RFC 9111), Cache-Status (RFC 9211) and the latter's common forerunners.
func isCached(header http.Header) bool {
	if age, _ := strconv.Atoi(header.Get("Age")); age > 0 {
		return true
	}
	return slices.ContainsFunc([]string{"Cache-Status", "X-Cache", "X-Cache-Status", "CF-Cache-Status"}, func(name string) bool {
		return slices.ContainsFunc(header.Values(name), cacheHit.MatchString)
	})
}
