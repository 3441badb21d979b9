/* Takes the generated parts off a pod's name. */
#pragma once

/* The name of its Deployment, Job or the like, for the caller to free. NULL gives NULL. */
char *pod_name_of_owner(const char *pod);
