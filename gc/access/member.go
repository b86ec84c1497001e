package access

import (
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

var looksLikeUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// CheckMember fails if a credential leads to another cluster than the anchor stands for, as when a name
// is joined again. A member's id is the UID of its kube-system, unless someone has given it another.
// target is the identity of the server at host, and last is the pin of this or an earlier incarnation.
func CheckMember(member model.Member, last model.Pin, target, host string) error {
	uid, ofKubeSystem := strings.CutPrefix(target, metav1.NamespaceSystem+"/")
	sameTarget := last.Target == target
	var agrees bool
	switch {
	case member.ID == uid:
		agrees = true
	case sameTarget && member.ID != "" && last.Member.ID != "":
		agrees = member.ID == last.Member.ID
	case strings.TrimSuffix(member.Address, "/") == strings.TrimSuffix(host, "/"):
		agrees = true
	case ofKubeSystem && looksLikeUID.MatchString(member.ID):
	default: // a credential may well take another way to the member
		agrees = !sameTarget || member.Address == "" || member.Address == last.Member.Address
	}
	if agrees {
		return nil
	}
	return fmt.Errorf("%w: the anchor stands for the member %q at %q, but the credential leads to %s at %s; name that member's in spec.target",
		kube.ErrOtherCluster, member.ID, member.Address, target, host)
}
