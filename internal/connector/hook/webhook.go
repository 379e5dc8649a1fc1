package hook

import (
	"context"
	"encoding/base64"
	nethttp "net/http"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// These are the key sizes that Standard Webhooks allows, in bytes.
const minKeySize, maxKeySize = 24, 64

// webhook sends Standard Webhooks. It signs with every configured secret, so that secrets can be rotated.
type webhook struct {
	*http.Poster
	signers []*webhooks.Webhook
}

// openWebhook reads the settings. Its errors never quote a setting, since any of them may hold a secret.
func openWebhook(settings *yamlfile.Node) connector.Opened {
	const hint = "make one with: echo whsec_$(openssl rand -base64 32)"
	settings.AllowKeys("url", "secret", "timeout", "headers", "tls")
	w := &webhook{Poster: http.ReadPoster(settings, "give the receiver's address")}
	for _, n := range settings.RequireNonEmpty("secret", hint).OneOrMore() {
		secret := strings.TrimSpace(n.Text())
		encoded, prefixed := strings.CutPrefix(secret, "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		if !prefixed || err != nil || len(key) < minKeySize || len(key) > maxKeySize {
			n.Errorf("must be whsec_ and then %d to %d bytes in base64; %s", minKeySize, maxKeySize, hint)
		} else if signer, err := webhooks.NewWebhookRaw(key); err == nil {
			w.signers = append(w.signers, signer)
		}
		w.Secrets = append(w.Secrets, secret, encoded)
	}
	return connector.Opened{Connector: sender{w.Poster, w.send}, Secrets: w.Secrets}
}

func (w *webhook) send(ctx context.Context, m connector.Notification) connector.Outcome {
	body, now := canon.Encode(m), time.Now()
	var signatures []string
	for _, signer := range w.signers {
		signature, err := signer.Sign(m.ID, now, body)
		if err != nil {
			return connector.Unsent("the message cannot be signed")
		}
		signatures = append(signatures, signature)
	}
	header := nethttp.Header{}
	header.Set(webhooks.HeaderWebhookID, m.ID)
	header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(webhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	o := w.Post(ctx, header, body)
	return sanitizeOutcome(o, "410")
}
