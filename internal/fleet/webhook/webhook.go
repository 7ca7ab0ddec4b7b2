// Package webhook words events and sends them, as Standard Webhooks (standardwebhooks.com) says.
package webhook

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

const (
	// Timeout is how long a receiver has to answer.
	Timeout = 10 * time.Second

	secretPrefix                   = "whsec_"
	minSecretBytes, maxSecretBytes = 16, 128
	maxURLBytes                    = 2048
)

// Event is something to tell of.
type Event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
	// Topic is the need or the campaign, and Text the event in a sentence.
	Topic string `json:"-"`
	Text  string `json:"-"`
}

// slackEscapes keep a device's text from becoming a link or a call to the whole channel.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Body is the event as a receiver of this format reads it.
func (e Event) Body(format fleet.WebhookFormat) (string, error) {
	var body any = e
	if format == fleet.SlackFormat {
		body = map[string]any{"text": slackEscapes.Replace(e.Text), "mrkdwn": false}
	}
	encoded, err := json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(encoded), err
}

// NewSecret makes one from a source that does not fail.
func NewSecret(random io.Reader) string {
	var key [32]byte
	_, _ = io.ReadFull(random, key[:])
	return secretPrefix + base64.StdEncoding.EncodeToString(key[:])
}

// CheckSecret says what is wrong with a secret, and never repeats it.
func CheckSecret(secret string) error {
	encoded, prefixed := strings.CutPrefix(secret, secretPrefix)
	if key, err := base64.StdEncoding.DecodeString(encoded); !prefixed || err != nil || len(key) < minSecretBytes || len(key) > maxSecretBytes {
		return reason.BadRequest.Because("the secret is not %s followed by %d to %d bytes in base64", secretPrefix, minSecretBytes, maxSecretBytes).
			Then(`leave it out to be given one, or make one: echo "%s$(openssl rand -base64 32)"`, secretPrefix)
	}
	return nil
}

// Origin checks a webhook's URL, and returns the part of it that may be shown.
func Origin(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || !httpclient.IsHTTP(parsed) || len(address) > maxURLBytes {
		return "", reason.BadRequest.Because("the url must be like https://hooks.example.com/pawl, and at most %d bytes", maxURLBytes)
	}
	return httpclient.Origin(parsed), nil
}

// A redirect would turn the POST into a GET, and count as a delivery.
var client = &http.Client{Timeout: Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Send makes one try. answered tells a receiver's refusal from a failure to reach it.
func Send(ctx context.Context, to rollout.Webhook, delivery rollout.Delivery, now time.Time) (answered bool, err error) {
	request, err := signed(ctx, to, delivery, now)
	if err != nil {
		return false, err
	}
	response, err := client.Do(request)
	if err != nil {
		return false, reason.WebhookFailed.Because("%v", httpclient.Explain(&url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host}, err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return true, reason.WebhookFailed.Because("%s answers %d %s", to.Origin, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return true, nil
}

func signed(ctx context.Context, to rollout.Webhook, delivery rollout.Delivery, now time.Time) (*http.Request, error) {
	key, err := standard.NewWebhook(to.Secret)
	if err != nil {
		return nil, err
	}
	signature, err := key.Sign(delivery.ID, now, []byte(delivery.Body))
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, strings.NewReader(delivery.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "pawl-fleet")
	request.Header.Set(standard.HeaderWebhookID, delivery.ID)
	request.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standard.HeaderWebhookSignature, signature)
	return request, nil
}
