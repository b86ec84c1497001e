package observe

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestAuthorsWithinOneSecond(t *testing.T) {
	system, stranger := model.Writer{Manager: "system", Time: birth}, model.Writer{Manager: "stranger", Time: birth}
	version := func(writers ...model.Writer) *model.Meta { return &model.Meta{Sight: model.Sight{Writers: writers}} }
	assert.Equal(t, []string{"system"}, authorsOf(version(system), version(system)))
	assert.Equal(t, []string{"stranger"}, authorsOf(version(system), version(system, stranger)))
	assert.Empty(t, authorsOf(version(system, stranger), version(system)), "a stranger's last field was removed")
}
