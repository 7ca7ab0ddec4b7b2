include $(BR2_EXTERNAL_PAWL_PATH)/package/pawl/pawl.mk
