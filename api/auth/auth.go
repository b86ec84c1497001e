// Package auth guards the API's TLS port. It asks Kubernetes who a caller is and
// what they may do, and keeps the port's certificate.
package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/api/login"
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// Audience is for a token that only inventoryd takes. One for the API server serves too.
const Audience = v1alpha1.Group

const (
	// remembered is how long an answer serves for reading. A call that changes something asks anew.
	remembered = 2 * time.Second
	entries    = 8192
)

type user = authenticationv1.UserInfo

// Guard identifies the callers of one daemon.
type Guard struct {
	conn   *kube.Conn
	daemon login.Daemon
	log    *slog.Logger
	// tokens and logins hold users by the digest of what they sent, and answers those of SubjectAccessReview.
	tokens, logins, answers *cache.LRUExpireCache
}

// New makes no request.
func New(conn *kube.Conn, daemon login.Daemon, log *slog.Logger) *Guard {
	return &Guard{conn, daemon, log, cache.NewLRUExpireCache(entries), cache.NewLRUExpireCache(entries), cache.NewLRUExpireCache(entries)}
}

// Identify is an api.Identify.
func (g *Guard) Identify(r *http.Request) (*api.Caller, error) {
	ctx, cancel := context.WithTimeout(r.Context(), kube.Timeout)
	defer cancel()
	reading := r.Method == http.MethodGet
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	var who user
	var err error
	switch secret, token := r.Header.Get(login.Header), strings.TrimSpace(token); {
	case secret != "":
		who, err = g.byLogin(ctx, secret)
	case strings.EqualFold(scheme, "Bearer") && token != "":
		who, err = g.byToken(ctx, token, reading)
	default:
		err = unknown("send a Kubernetes token as Authorization: Bearer")
	}
	if err != nil {
		return nil, err
	}
	return &api.Caller{Name: who.Username, Can: func(ctx context.Context, right api.Right) (bool, error) {
		return g.can(ctx, who, right, reading)
	}}, nil
}

func unknown(detail string) error {
	return &wire.Problem{Status: http.StatusUnauthorized, Detail: detail}
}

// failed keeps the cause in the log, since the caller may be anyone.
func (g *Guard) failed(ctx context.Context, what string, err error) error {
	if !errors.Is(ctx.Err(), context.Canceled) {
		g.log.Warn("a caller could not be checked", "step", what, "error", err)
	}
	return &wire.Problem{Status: http.StatusServiceUnavailable, Detail: fmt.Sprintf("inventoryd could not %s: its log says why", what)}
}

func (g *Guard) byToken(ctx context.Context, token string, reading bool) (user, error) {
	digest := sha256.Sum256([]byte(token))
	if who, ok := g.tokens.Get(digest); ok && reading {
		return who.(user), nil
	}
	for _, audiences := range [][]string{nil, {Audience}} {
		review, err := g.conn.Typed().AuthenticationV1().TokenReviews().Create(ctx,
			&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}}, metav1.CreateOptions{})
		if err != nil {
			return user{}, g.failed(ctx, "create a TokenReview", err)
		}
		if status := review.Status; status.Authenticated && status.User.Username != "" && (audiences == nil || slices.Contains(status.Audiences, Audience)) {
			g.tokens.Add(digest, status.User, remembered)
			return status.User, nil
		}
	}
	return user{}, unknown("Kubernetes does not accept the token")
}

var requests = &model.Kind{
	GroupKind: model.GroupKind{Group: "certificates.k8s.io", Kind: "CertificateSigningRequest"}, Version: "v1", Resource: "certificatesigningrequests", Builtin: true,
}

func (g *Guard) byLogin(ctx context.Context, secret string) (user, error) {
	name := g.daemon.RequestName(secret)
	if who, ok := g.logins.Get(name); ok {
		return who.(user), nil
	}
	refusal := unknown(fmt.Sprintf("the login has expired, or was not made for the daemon %s", g.daemon))
	request, err := g.conn.Typed().CertificatesV1().CertificateSigningRequests().Get(ctx, name, metav1.GetOptions{})
	if kube.Absent(err) {
		// Another request with the same secret may just have deleted it.
		if who, ok := g.logins.Get(name); ok {
			return who.(user), nil
		}
		return user{}, refusal
	} else if err != nil {
		return user{}, g.failed(ctx, "get a CertificateSigningRequest", err)
	}
	who, left := login.Requester(request, time.Now())
	if left <= 0 {
		return user{}, refusal
	}
	g.logins.Add(name, who, left)
	// It has served. One that stays does no harm, and Kubernetes clears it after a day.
	spent := &model.Meta{Kind: requests, UID: string(request.UID), Name: name, ResourceVersion: request.ResourceVersion}
	if _, err := collect.DeleteOwn(ctx, g.conn, spent); err != nil {
		g.log.Debug("a login's request was not deleted", "name", name, "error", err)
	}
	return who, nil
}

func (g *Guard) can(ctx context.Context, who user, right api.Right, reading bool) (bool, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: &right, User: who.Username, UID: who.UID, Groups: who.Groups, Extra: map[string]authorizationv1.ExtraValue{},
	}
	for key, values := range who.Extra {
		spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	question, err := json.Marshal(spec)
	if err != nil {
		return false, err
	}
	digest := sha256.Sum256(question)
	if allowed, ok := g.answers.Get(digest); ok && reading {
		return allowed.(bool), nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	review, err := g.conn.Typed().AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return false, g.failed(ctx, "create a SubjectAccessReview", err)
	}
	g.answers.Add(digest, review.Status.Allowed, remembered)
	return review.Status.Allowed, nil
}
