"""How participants' parameters vary around the group's."""
