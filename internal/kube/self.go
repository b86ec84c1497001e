package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"inventoryd.dev/inventoryd/model"
)

// Self is who the server takes a connection for.
type Self struct {
	authenticationv1.UserInfo
	// ServiceAccount is empty for any other user.
	ServiceAccount model.Ref
}

// Self asks the server once.
func (c *Conn) Self(ctx context.Context) (*Self, error) {
	if self := c.self.Load(); self != nil {
		return self, nil
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	client, err := authentication.NewForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return nil, err
	}
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("learn the identity in use: %w", err)
	}
	self := &Self{UserInfo: review.Status.UserInfo}
	if account, ok := strings.CutPrefix(self.Username, "system:serviceaccount:"); ok {
		namespace, name, _ := strings.Cut(account, ":")
		self.ServiceAccount = model.ServiceAccount.Named(namespace, name)
	}
	c.self.Store(self)
	return self, nil
}

// Is tells whether a subject of a binding in some namespace singles the identity
// out. The groups that everyone is in do not.
func (s *Self) Is(subject rbacv1.Subject, namespace string) bool {
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		return s.Username == ServiceAccountUser(cmp.Or(subject.Namespace, namespace), subject.Name)
	case rbacv1.GroupKind:
		return slices.Contains(s.Groups, subject.Name) && subject.Name != "system:authenticated" && subject.Name != "system:serviceaccounts"
	}
	return s.Username == subject.Name
}
