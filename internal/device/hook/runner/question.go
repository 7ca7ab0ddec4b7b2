package runner

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/url"
	"strings"

	"pawl/internal/device/effect"
	"pawl/internal/wire/digest"
)

// nonceParameter makes a query's URL new to every cache on the way.
const nonceParameter = "pawl_nonce"

// ask sends the GET of one question.
func (c Call) ask(ctx context.Context, question effect.Question) effect.Reply {
	address, err := url.Parse(c.Request.URL)
	if err != nil {
		return effect.Reply{Answer: unknown(errInvalidURL.Error())}
	}
	otherRoute := false
	switch question {
	case effect.AsWritten:
	case effect.WithNonce:
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+nonceParameter+"="+rand.Text(), "&")
	case effect.Reencoded:
		setPath(address, reencode(address.EscapedPath()))
	case effect.Decoy:
		// A dispatch's own route may act on a GET too, and for a made-up subject.
		if otherRoute = c.Purpose == Dispatch || !c.replaceSubject(address); otherRoute {
			replaceLastSegment(address)
		}
	}
	request := *c.Request
	request.URL = address.String()
	c.Purpose, c.Absent, c.Request = Query, nil, &request
	reply := c.roundTrip(ctx)
	reply.OtherRoute = otherRoute
	return reply
}

// replaceSubject puts a made-up key in place of the effect's, or else a made-up
// id in place of the device's. It reports whether the URL has either.
func (c Call) replaceSubject(address *url.URL) bool {
	path, query := address.EscapedPath(), address.RawQuery
	if key := string(c.Key); key != "" && strings.Contains(path+"?"+query, key) {
		other := madeUpKey()
		path, query = strings.ReplaceAll(path, key, other), strings.ReplaceAll(query, key, other)
	} else if c.Device != "" {
		path, query = replaceParts(path, "/", c.Device), replaceParts(query, "&", c.Device)
	}
	replaced := path != address.EscapedPath() || query != address.RawQuery
	setPath(address, path)
	address.RawQuery = query
	return replaced
}

// replaceParts replaces each segment or parameter's value that is the id as a whole.
func replaceParts(text, separator, id string) string {
	parts := strings.Split(text, separator)
	for i, part := range parts {
		valueAt := strings.IndexByte(part, '=') + 1
		if value, _ := url.PathUnescape(part[valueAt:]); value == id {
			parts[i] = part[:valueAt] + madeUpKey()
		}
	}
	return strings.Join(parts, separator)
}

func replaceLastSegment(address *url.URL) {
	path := strings.TrimRight(address.EscapedPath(), "/")
	setPath(address, path[:max(strings.LastIndexByte(path, '/'), 0)]+"/"+madeUpKey())
}

func madeUpKey() string { return string(digest.Of([]byte(rand.Text()))) }

// reencode escapes about half of a path's letters and digits, which by RFC 3986
// leaves its meaning as it is.
func reencode(escaped string) string {
	var path strings.Builder
	for i, char := range []byte(escaped) {
		inEscape := strings.Contains(escaped[max(i-2, 0):i], "%")
		alphanumeric := strings.IndexByte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", char) >= 0
		if alphanumeric && !inEscape && mathrand.N(2) == 0 {
			fmt.Fprintf(&path, "%%%02X", char)
		} else {
			path.WriteByte(char)
		}
	}
	return path.String()
}

func setPath(address *url.URL, escaped string) {
	address.RawPath = escaped
	address.Path, _ = url.PathUnescape(escaped) // It was valid before, and only gained valid parts.
}
