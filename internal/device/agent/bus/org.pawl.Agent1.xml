<node>
  <interface name="org.pawl.Agent1">
    <method name="Approve">
      <arg name="generation" type="t" direction="in"/>
      <arg name="decision" type="s" direction="out"/>
      <arg name="reason" type="s" direction="out"/>
    </method>
    <method name="Confirm">
      <arg name="decision" type="s" direction="out"/>
      <arg name="reason" type="s" direction="out"/>
    </method>
    <method name="CheckIn"/>
    <signal name="Rebooting">
      <arg name="purpose" type="s"/>
    </signal>
    <property name="Phase" type="s" access="read"/>
    <property name="Generation" type="t" access="read"/>
    <property name="Version" type="s" access="read"/>
    <property name="Notes" type="s" access="read"/>
    <property name="Approved" type="b" access="read"/>
    <property name="DownloadedBytes" type="t" access="read"/>
    <property name="TotalBytes" type="t" access="read"/>
    <property name="DownloadPercent" type="u" access="read"/>
    <property name="InstallPercent" type="u" access="read"/>
    <property name="InstallStep" type="s" access="read"/>
    <property name="HoldCode" type="s" access="read"/>
    <property name="HoldReason" type="s" access="read"/>
    <property name="HoldNext" type="s" access="read"/>
    <property name="RunningVersion" type="s" access="read"/>
    <property name="Health" type="s" access="read"/>
  </interface>
</node>
